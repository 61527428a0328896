# Posts that a member may search because they wrote, liked, reposted, voted in or were mentioned in them.
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: touched-posts
spec:
  source:
    postgres:
      uri: {secret: feed-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: post
      table: posts
      # A post that none of this server's members touched is not indexed at all.
      where: >-
        repost_of is null and removed_at is null
        and (author.value is not null or cardinality(likers.value || mentioned.value || reposters.value || poll.voter_ids) > 0)
      columns: [id, author_id, written_at]
      fields:
        text: array_to_string(array[warning, body] || poll.choices || captions.value, chr(10))
        readers: >-
          array(select distinct reader
                from unnest(author.value || likers.value || mentioned.value || reposters.value || poll.voter_ids) reader
                where reader is not null order by reader)

    # Hidden entries add no field. They feed the expressions above, and their changes are followed.
    - {name: author, table: members, hidden: true, where: server is null, value: id}
    - {name: likers, table: members, hidden: true, through: {table: likes}, where: server is null, shape: List, value: id}
    - name: mentioned
      table: members
      hidden: true
      through: {table: mentions, where: not withdrawn}
      where: server is null
      shape: List
      value: id
    - name: reposters        # a repost is a row of posts, so that table is the junction
      table: members
      hidden: true
      through: {table: posts, join: {repost_of: id}, where: removed_at is null}
      join: {id: author_id}
      where: server is null
      shape: List
      value: id

    # An expression sees only direct children, so the poll hands its voters up.
    - {name: poll, table: polls, hidden: true, columns: [choices], fields: {voter_ids: voters.value}}
    - {name: voters, parent: poll, table: members, through: {table: ballots}, where: server is null, shape: List, value: id}

    - name: captions
      table: uploads
      hidden: true
      join: {id: upload_ids}   # an array: any of them
      shape: List
      orderBy: ["array_position(post.upload_ids, id)"]
      value: alt_text

  index:
    alias: touched-posts
    settings: {number_of_shards: 1, number_of_replicas: 0}
    mappings:
      properties:
        text: {type: text}
        readers: {type: long}   # every search must filter on this
---
# Posts that anyone may search.
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: public-posts
spec:
  source:
    postgres:
      uri: {secret: feed-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: post
      table: posts
      where: audience = 'everyone' and repost_of is null and removed_at is null
      columns: [id, author_id, body, written_at]
      fields:
        local: author.server is null
        has: >-
          array(select distinct trait
                from unnest(media.value || array[poll.value, case when warning is not null then 'warning' end]) trait
                where trait is not null order by trait)

    # When an author opts out, all their posts leave the index.
    - {name: author, table: members, hidden: true, required: true, where: open_to_search, columns: [server]}
    - {name: media, table: uploads, hidden: true, join: {id: upload_ids}, shape: List, value: kind}
    - {name: poll, table: polls, hidden: true, value: "'poll'::text"}
    - {name: hashtags, table: hashtags, through: {table: post_hashtags}, shape: List, value: name}

  index:
    alias: public-posts
    aliases:                 # moves with the main alias at every cutover
      local-posts: {filter: {term: {local: true}}}
    settings: {number_of_shards: 1, number_of_replicas: 0}
    mappings:
      properties:
        body: {type: text}
        has: {type: keyword}
        hashtags: {type: keyword}
---
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: profiles
spec:
  source:
    postgres:
      uri: {secret: feed-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: member
      table: members
      where: not banned and (server is not null or login.confirmed)   # not `required`: other servers' members have no login
      columns: [id, automated]
      fields:
        address: concat_ws('@', handle, server)
        about: case when in_directory then bio end
        proven: exists (select from jsonb_array_elements(links) link where link ->> 'proven' = 'true')
        followers: coalesce(activity.followers, 0)
        active_at: coalesce(activity.last_posted_at, joined_at)

    - {name: login, table: logins, hidden: true, columns: [confirmed]}
    - {name: activity, table: counters, hidden: true, columns: [followers, last_posted_at]}

  index:
    alias: profiles
    settings: {number_of_shards: 1, number_of_replicas: 0}
---
apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: hashtags
spec:
  source:
    postgres:
      uri: {secret: feed-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: hashtag
      table: hashtags
      where: not blocked
      columns: [name]
      fields:
        authors: uses.authors
        # "Used this week" would go stale with no row changing. Index the time, and filter when searching.
        used_at: coalesce(uses.latest, created_at)

    - name: uses
      table: posts
      hidden: true
      through: {table: post_hashtags}
      where: audience = 'everyone' and removed_at is null
      aggregates:
        authors: count(distinct author_id)
        latest: max(written_at)

  index:
    alias: hashtags
    settings: {number_of_shards: 1, number_of_replicas: 0}
