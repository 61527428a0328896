# Documents from views, queries and the clock. After each step the index must equal `expected`, which gives each
# document's id and JSON. No step may open a gap.

- name: the nightly job's view, with nothing declared
  schema: |
    create table brands (id int primary key, name text); create table products (id int primary key, brand_id int, name text, live bool);
    create table offers (id int primary key, product_id int, price numeric); create table recalls (product_id int primary key);
    insert into brands values (1, 'Acme'); insert into products values (1, 1, 'kettle', true), (2, null, 'pan', true), (3, 1, 'pot', false);
    insert into offers values (1, 1, 9.90), (2, 1, 8.50);
    create view product_search as
      select p.id, p.name, b.name brand, o.least from products p left join brands b on b.id = p.brand_id
      left join (select product_id, min(price) least from offers group by product_id) o on o.product_id = p.id
      where live and not exists (select from recalls r where r.product_id = p.id);
  tables:
    - {name: product, table: product_search, id: [id], columns: [id, name, brand, least]}
  expected: select id::text, to_jsonb(product_search) as document from product_search
  steps:
    - update brands set name = 'Apex'
    - update offers set product_id = 2 where id = 2
    - insert into recalls values (1); update products set live = true where id = 3
    - delete from recalls

- name: two kinds of thing in one index
  schema: |
    create table people (id int primary key, name text); create table deals (id int primary key, owner_id int, title text);
    insert into people values (1, 'a'), (2, 'b'); insert into deals values (1, 2, 'x');
  tables:
    - name: hit
      query: |
        select 'person' as kind, id, name as title, null as owner from people
        union all select 'deal', d.id, title, name from deals d join people p on p.id = owner_id
      idFormat: "{kind}_{id}"
      columns: [kind, title, owner]
  expected: |
    select 'person_' || id as id, jsonb_build_object('kind', 'person', 'title', name, 'owner', null) as document from people
    union all select 'deal_' || deals.id, jsonb_build_object('kind', 'deal', 'title', title, 'owner', name) from deals join people p on p.id = owner_id
  steps:
    - update people set name = 'c' where id = 2
    - delete from people where id = 1
    - delete from people

- name: attributes grouped by key, in a child's query
  database: mysql
  schema: |
    create table posts (id int primary key); create table meta (id int primary key, post_id int, k varchar(20), v int, key (post_id));
    insert into posts values (1), (2); insert into meta values (1, 1, 'size', 3), (2, 1, 'size', 5), (3, 1, 'rank', 1)
  tables:
    - {name: post, table: posts, columns: [id]}
    - name: meta
      query: select post_id, json_objectagg(k, most) as members from (select post_id, k, max(v) as most from meta group by post_id, k) g group by post_id
      join: {post_id: id}
      value: members
  expected: |
    select id, json_object('id', id, 'meta', (select json_objectagg(k, most) from (select post_id, k, max(v) most from meta group by 1, 2) g where post_id = posts.id)) from posts
  steps:
    - update meta set post_id = 2 where id = 2
    - delete from meta where id < 3

- name: paths that are declared, a table that touches all, and a materialised view
  schema: |
    create table items (id int primary key, net int); create table settings (rate int primary key); create table sales (id int primary key, item_id int);
    create table notes (id int primary key, item_id int, author_id int); create table authors (id int primary key, name text);
    insert into items values (1, 10), (2, 20); insert into settings values (2); insert into notes values (1, 1, 1); insert into authors values (1, 'a');
    create materialized view popularity as select item_id, count(*) sold from sales group by 1; create unique index on popularity (item_id);
    create function authors_of(int) returns text stable language plpgsql as
      'begin return (select string_agg(name, '', '' order by name) from public.notes join public.authors a on a.id = author_id where item_id = $1); end';
  tables:
    - name: item
      query: select id, net * rate as gross, authors_of(id) as authors, sold from items cross join settings left join popularity on item_id = id
      id: [id]
      columns: [id, gross, authors, sold]
      follows:
        - {table: notes, join: {item_id: id}}
        - {table: authors, via: notes, join: {id: author_id}}
        - {table: settings, all: true}
        - {table: popularity, poll: 20s}
      functions: [authors_of]
  expected: |
    select id::text, jsonb_build_object('id', id, 'gross', net * rate, 'authors', authors_of(id), 'sold', sold) as document
    from items cross join settings left join popularity on item_id = id
  steps:
    - update authors set name = 'b'
    - update settings set rate = 3
    - insert into sales values (1, 2); refresh materialized view concurrently popularity

- name: publishing on a schedule, and a sale that ends
  schema: |
    create table items (id int primary key, publish_at timestamptz, price int); create table sales (id int primary key, item_id int references items, ends timestamptz, price int);
    insert into items values (1, '2020-01-01', 10), (2, '2999-01-01', 20); insert into sales values (1, 1, '2999-01-01', 7);
  tables:
    - {name: item, table: items, where: publish_at <= now(), columns: [id], fields: {price: "coalesce(sales.least, price)"}}
    - {name: sales, table: sales, hidden: true, where: ends > now(), aggregates: {least: min(price)}}
  expected: |
    select id::text,
      jsonb_build_object('id', id, 'price', coalesce((select min(price) from sales where item_id = items.id and ends > now()), price)) as document
    from items where publish_at <= now()
  steps:
    - update items set publish_at = now() + interval '15 s' where id = 2; update sales set ends = now() + interval '15 s'
    - select pg_sleep(16)
