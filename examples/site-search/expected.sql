-- What the index must hold, stated without the product: one row a document.
create view expected_everything as
select 'contact_' || id as id, null::text as routing,
       jsonb_build_object('kind', 'contact', 'id', id, 'title', name, 'body', email,
                          'company', (select name from companies where id = company_id)) as document
from contacts
union all
select 'deal_' || id, null,
       jsonb_build_object('kind', 'deal', 'id', id, 'title', title,
                          'body', (select string_agg(body, ' ' order by id) from notes where deal_id = deals.id),
                          'company', (select name from companies
                                      where id = (select company_id from contacts where id = contact_id)))
from deals where stage <> 'lost'
union all
select 'article_' || id, null,
       jsonb_build_object('kind', 'article', 'id', id, 'title', title, 'body', body, 'company', null)
from articles where now() between publish_at and coalesce(retire_at, 'infinity');
