apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: pages
spec:
  source:
    postgres:
      uri: {secret: blog-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  # Wagtail loads the rows itself. These entries only say whose changes matter, so list each table
  # that search_fields read: one for each page type, and those of its related fields.
  tables:
    - {name: page, table: wagtailcore_page}
    - {name: article, table: blog_articlepage, hidden: true}
    - {name: author, table: blog_author, parent: article, hidden: true}
    - {name: tagged, table: blog_articletag, parent: article, hidden: true}
    - {name: tag, table: taggit_tag, parent: tagged, hidden: true}

  transform:
    url: http://127.0.0.1:8000/search-documents/
    version: "1"
    apiKey: {secret: blog, key: searchDocumentsKey}

  cutover:
    accept:
      - {form: ListOrder, reason: The view sorts its lists.}

  # The settings and mappings are Wagtail's own, as `indexpipe init --from-index` copies them.
  index:
    alias: wagtailcore_page
    settings:
      number_of_shards: 1
      number_of_replicas: 0
      analysis:
        analyzer:
          edgengram_analyzer: {type: custom, tokenizer: standard, filter: [asciifolding, lowercase, edgengram]}
        filter:
          edgengram: {type: edge_ngram, min_gram: 1, max_gram: 15}
    mappings:
      properties:
        pk: {type: keyword, store: true}
        _django_content_type: {type: keyword}
        _all_text: {type: text}
        _all_text_boost_2_0: {type: text}
        _edgengrams: {type: text, analyzer: edgengram_analyzer, search_analyzer: standard}

        title: {type: text, copy_to: [_all_text, _all_text_boost_2_0]}
        title_edgengrams: {type: text, analyzer: edgengram_analyzer, search_analyzer: standard}
        title_filter: {type: keyword}
        content_type_id_filter: {type: integer}
        depth_filter: {type: integer}
        first_published_at_filter: {type: date}
        id_filter: {type: integer}
        last_published_at_filter: {type: date}
        latest_revision_created_at_filter: {type: date}
        live_filter: {type: boolean}
        locale_id_filter: {type: integer}
        locked_filter: {type: boolean}
        owner_id_filter: {type: integer}
        path_filter: {type: keyword}
        show_in_menus_filter: {type: boolean}
        translation_key_filter: {type: keyword}

        blog_articlepage__intro: {type: text, copy_to: [_all_text]}
        blog_articlepage__body: {type: text, copy_to: [_all_text]}
        blog_articlepage__author:
          type: nested
          properties:
            name: {type: text, copy_to: [_all_text]}
        blog_articlepage__tags:
          type: nested
          properties:
            name: {type: text, copy_to: [_all_text]}
