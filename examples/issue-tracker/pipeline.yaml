apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: tickets
spec:
  source:
    postgres:
      uri: {secret: tracker-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: ticket
      table: tickets
      idFormat: "ticket_{id}"
      routing: "project_{project_id}"   # a search in one project asks one shard; a moved ticket leaves no copy behind
      columns: [id, project_id, title, opened_at]
      fields:
        open: closed_at is null
        quarantined: reporter.banned
        custom: >-
          (select jsonb_object_agg(heading, picks)
           from (select heading, jsonb_agg(pick order by pick) picks
                 from unnest(form.heading, form.choice) pair (heading, pick) group by heading) grouped)
      spread: [custom]       # a field for each question, and a new question needs no new spec

    - {name: form, table: answers, hidden: true, shape: List, columns: [choice], fields: {heading: "'custom_' || question.slug"}}
    - {name: question, parent: form, table: questions, columns: [slug]}
    - {name: reporter, table: accounts, hidden: true, join: {id: reporter_id}, columns: [banned]}

    # What decides who may see a ticket is copied into it, so that a search can filter on it.
    - name: project
      table: projects
      shape: Flat
      columns: [access]
      fields:
        top_team_id: (lineage.id)[1]
        team_path: array_to_string(lineage.id, '/') || '/'   # a prefix query finds all below a team
        archived: true = any (lineage.archived)
    - {name: lineage, parent: project, table: teams, hidden: true, shape: List, ancestors: {id: parent_id}, columns: [id, archived]}

    - {name: sprint, table: sprints, shape: Flat, fields: {sprint_title: title, sprint_ends_on: ends_on}}
    - {name: assignees, table: accounts, join: {id: assignee_ids}, shape: List, columns: [id, login]}
    - name: labels
      table: labels
      through: {table: labelings, join: {subject_id: id}, where: subject_type = 'ticket'}
      shape: List
      value: name
    - name: fixed_by
      table: commits
      join: {"trailers ->> 'fixes'": "id::text"}   # compared as text, because a trailer can say anything
      shape: List
      value: sha

    - name: best_comments
      table: comments
      shape: List
      orderBy: [thanked.times desc]
      limit: 2
      value: body
      aggregates:            # over all comments, whatever the limit
        replies: count(nullif(author_id, ticket.reporter_id))   # leaves out the reporter's own
        thanks: coalesce(sum(thanked.times), 0)::bigint
    - {name: thanked, parent: best_comments, table: thanks, hidden: true, aggregates: {times: "count(*)"}}

  index:
    alias: tickets
    aliases:
      open-tickets: {filter: {term: {open: true}}}
      project-1-tickets: {filter: {term: {project_id: 1}}, routing: project_1}   # other projects share the shard, hence the filter
    settings: {number_of_shards: 3, number_of_replicas: 0}
    mappings:
      dynamic_templates:     # spread members have no column to infer a type from
        - custom: {match: "custom_*", mapping: {type: keyword}}
      properties:
        title: {type: text}
        access: {type: keyword}
        team_path: {type: keyword}
        labels: {type: keyword}
        fixed_by: {type: keyword}
        best_comments: {type: text}
