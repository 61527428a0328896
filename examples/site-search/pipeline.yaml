apiVersion: indexpipe.dev/v1alpha1
kind: IndexPipeline
metadata:
  name: everything
spec:
  source:
    postgres:
      uri: {secret: crm-db, key: uri}
  kafka: {bootstrapServers: "127.0.0.1:19092"}
  connect: {url: "http://127.0.0.1:18083"}
  search: {url: "http://127.0.0.1:19200"}

  tables:
    - name: hit
      idFormat: "{kind}_{id}"   # a contact and a deal can have the same id
      columns: [kind, id, title, body, company]
      # `indexpipe check` prints how a change in each of the five tables leads to its documents.
      query: |
        select 'contact' as kind, c.id, c.name as title, c.email as body, o.name as company
        from contacts c
        left join companies o on o.id = c.company_id

        union all

        select 'deal', d.id, d.title, n.bodies, o.name
        from deals d
        join contacts c on c.id = d.contact_id
        left join companies o on o.id = c.company_id
        left join (
          select deal_id, string_agg(body, ' ' order by id) as bodies from notes group by deal_id
        ) n on n.deal_id = d.id
        where d.stage <> 'lost'

        union all

        -- An article comes and goes on its schedule, within seconds.
        select 'article', id, title, body, null
        from articles
        where publish_at <= now() and (retire_at is null or retire_at > now())

  index:
    alias: everything
    mappings:
      properties:
        kind: {type: keyword}
