apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: packages
spec:
  source:
    postgres:
      uri: {secret: registry-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: package
      table: packages
      id: [slug]             # a rename moves the document to a new id
      where: not frozen
      columns: [name]
      omit: [Nulls, EmptyLists]   # most metadata is optional, and readers expect it absent

    # The highest stable release that can be installed, or else the highest preview. With neither, no document.
    - name: current_release
      table: releases
      shape: Flat
      required: true
      where: not withdrawn
      orderBy: [preview, major desc, minor desc]
      columns: [summary, homepage, keywords, published_at]
      fields:
        version: concat(major, '.', minor)
        platforms: array(select distinct target from unnest(builds.value) target order by target)
        topics: >-
          array(select distinct heading
                from jsonb_array_elements(filings.value) trail, jsonb_array_elements_text(trail) heading order by heading)
    - {name: builds, parent: current_release, table: archives, hidden: true, required: true, shape: List, value: platform}
    - {name: readme, parent: current_release, table: readmes, value: body}

    # A package is found under its topics and all above them. `ancestors` does not go with `through`,
    # so the junction is an entry of its own. A list of lists is jsonb, which `topics` flattens.
    - {name: filings, parent: current_release, table: release_topics, hidden: true, shape: List, value: lineage.value}
    - {name: lineage, parent: filings, table: topics, hidden: true, shape: List, ancestors: {id: parent_id}, value: title}

    - name: versions
      table: releases
      where: not withdrawn
      shape: List
      orderBy: [major desc, minor desc]
      value: concat(major, '.', minor)

    - {name: advisories, table: advisories, join: {slugs: slug}, shape: List, columns: [code, fixed_in]}   # any of the array
    - {name: downloads, table: downloads, join: {lower_name: lower(name)}, value: total}

  index:
    alias: packages
    settings: {number_of_shards: 1, number_of_replicas: 0}
    mappings:
      properties:
        readme: {type: text}
        version: {type: keyword}
        versions: {type: keyword}
        platforms: {type: keyword}
        topics: {type: keyword}
        advisories:
          type: nested       # so that a query can match a code and its own fix
          properties:
            code: {type: keyword}
            fixed_in: {type: keyword}
