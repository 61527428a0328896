# See tests/common/shop_queries.rs. Only the entries with `follows` need anything declared.
schema: |
  create type state as enum ('draft', 'live');
  create table categories (id int primary key, parent_id int, name text);
  create table brands (code varchar(10) primary key, name text);
  create table products (
    id bigint primary key, uid uuid not null, brand varchar(10), category_id int, name text, price numeric, state state,
    tag_ids int[], attributes jsonb, email text);
  create table tags (id int primary key, label text);
  create table product_tags (product_id int, tag_id int, primary key (product_id, tag_id));
  create table reviews (id int primary key, product_id int not null, stars int, written date) partition by hash (id);
  create table reviews_0 partition of reviews for values with (modulus 2, remainder 0);
  create table reviews_1 partition of reviews for values with (modulus 2, remainder 1);
  create table comments (id int primary key, subject_type text, subject_id text, body text);
  create table users (id int primary key, email text, name text);
  create table locales (code text primary key);
  create table names (product_id bigint, locale text, name text, primary key (product_id, locale));
  create table markets (code text primary key); insert into markets values ('eu'), ('us');
  create schema "Other Side";
  create table "Other Side"."Stock Levels" ("Product" bigint primary key, "order" int);
  insert into categories values (1, null, 'top'), (2, 1, 'middle'), (3, 2, 'leaf'), (4, null, 'alone');
  insert into brands values ('a', 'Acme'), ('b', 'Bolt');
  insert into products select n, md5(n::text)::uuid, (array['a', 'b', null])[1 + n % 3], 1 + n % 4, 'p' || n, n * 1.5, 'live',
    array[n % 3, 2], jsonb_build_object('brand', 'a', 'tags', jsonb_build_array(n % 3)), 'U' || n % 2 || '@x' from generate_series(1, 6) n;
  insert into tags values (0, 'zero'), (1, 'one'), (2, 'two');
  insert into product_tags values (1, 1), (1, 2), (2, 2);
  insert into reviews values (1, 1, 5, '2020-01-01'), (2, 1, 3, '2021-01-01'), (3, 2, 4, '2020-06-01');
  insert into comments values (1, 'product', '1', 'x'), (2, 'page', 'about', 'y');
  insert into users values (1, 'u0@x', 'first'), (2, 'u1@X', 'second');
  insert into locales values ('de'), ('fr');
  insert into names values (1, 'de', 'eins'), (2, 'fr', 'deux');
  insert into "Other Side"."Stock Levels" values (1, 4);
  create view rated as select product_id, avg(stars) as stars from reviews group by product_id;
  create view listed as select p.*, r.stars from products p left join rated r on r.product_id = p.id where state = 'live';
  create function tag_count(bigint) returns bigint stable language sql return (select count(*) from product_tags where product_id = $1);
writes:
  - update categories set name = 'new top' where id = 1
  - update categories set parent_id = 4 where id = 2
  - update brands set name = 'Apex' where code = 'a'
  - update brands set code = 'c' where code = 'b'
  - update tags set label = 'deux' where id = 2; delete from tags where id = 0
  - update product_tags set product_id = 3 where product_id = 2; insert into product_tags values (4, 1)
  - update reviews set product_id = 3 where id = 2
  - update reviews set id = 4, stars = 1 where id = 1; insert into reviews values (5, 6, 2, '2022-01-01')
  - update comments set subject_id = '2' where id = 1; insert into comments values (3, 'product', 'not a number', 'z')
  - update users set email = 'U1@x' where id = 1; delete from users where id = 2
  - update names set name = 'zwei', product_id = 2 where locale = 'de'
  - insert into locales values ('it'); delete from locales where code = 'fr'
  - update "Other Side"."Stock Levels" set "Product" = 2, "order" = 9
  - update products set category_id = 3, price = 100, brand = 'c', tag_ids = '{1}' where id = 1
  - update products set state = 'draft', attributes = '{"brand":"c","tags":[1]}' where id = 2
  - update products set id = 7, uid = md5('7')::uuid where id = 3
  - delete from products where id = 5; delete from reviews
entries:
  - name: nested views
    query: select id, stars as shown from listed
  - name: a junction and an ordered list
    query: |
      select p.id, array_agg(t.label order by t.id) filter (where t.id is not null) as shown
      from products p left join product_tags pt on pt.product_id = p.id left join tags t on t.id = pt.tag_id group by p.id
  - name: an array of keys
    query: select uid as id, array(select label from tags where id = any (p.tag_ids) order by id) as shown from products p
  - name: an array that is unnested
    query: |
      select p.id, (select string_agg(label, ' ' order by n) from unnest(tag_ids) with ordinality u (tag, n) join tags on tags.id = tag) as shown
      from products p
  - name: a key in JSON
    query: select p.id, b.name as shown from products p left join brands b on b.code = p.attributes ->> 'brand'
  - name: a polymorphic owner
    query: |
      select id, (select count(*) from comments where subject_type = 'product' and subject_id = p.id::text) as shown from products p
  - name: a join in any letter case
    query: select p.id, (select min(u.name) from users u where lower(u.email) = lower(p.email)) as shown from products p
  - name: the latest row by DISTINCT ON
    query: |
      select p.id, r.stars as shown from products p
      left join (select distinct on (product_id) * from reviews order by product_id, written desc) r on r.product_id = p.id
  - name: the latest row by a window
    query: |
      with ranked as (select *, row_number() over (partition by product_id order by written desc) as place from reviews)
      select p.id, ranked.stars as shown from products p left join ranked on product_id = p.id and place = 1
  - name: the latest rows by a lateral limit
    query: |
      select p.id, l.list as shown from products p,
      lateral (select jsonb_agg(stars order by written) as list from (select * from reviews where product_id = p.id order by written limit 2) r) l
  - name: a tree from the top
    query: |
      with recursive tree as (
        select id, name as path from categories where parent_id is null
        union all select c.id, path || '/' || c.name from categories c join tree on tree.id = c.parent_id)
      select p.id, path as shown from products p left join tree on tree.id = category_id
  - name: a tree from the bottom
    query: |
      select p.id, (with recursive up as (
          select id, parent_id, name from categories where id = p.category_id
          union all select c.id, c.parent_id, c.name from categories c join up on c.id = up.parent_id)
        select string_agg(name, '/' order by id) from up) as shown
      from products p
  - name: membership as a value
    query: select id, id in (select product_id from reviews) as shown from products
  - name: a document for each group
    query: select brand as id, sum(price) as shown from products where brand is not null group by brand
  - name: ids that are put together in each branch
    query: |
      select 'product-' || id as id, name as shown from products
      union all select concat('tag-', id), label from tags
      union select 'brand-' || code, name from brands
  - name: names that need quotes
    query: select p.id, s."order" as shown from products p left join "Other Side"."Stock Levels" s on s."Product" = p.id -- the end
  - name: a total of the siblings
    query: |
      select p.id, price / total as shown from products p
      join (select category_id, sum(price) as total from products group by 1) c using (category_id)
  - name: a rank among the siblings
    query: select id, category_id, rank() over (partition by category_id order by price) as shown from products
    follows: [{table: products, join: {category_id: category_id}}]
  - name: a function that reads a table
    query: select id, tag_count(id) as shown from products
    follows: [{table: product_tags, join: {product_id: id}}]
    functions: [tag_count]
  - name: every locale in one document
    query: |
      select p.id, (select jsonb_object_agg(l.code, coalesce(n.name, p.name)) from locales l
                    left join names n on n.locale = l.code and n.product_id = p.id) as shown
      from products p
    follows: [{table: locales, all: true}]
  - name: the best few
    query: select id, price as shown from products order by price desc limit 3
    follows: [{table: products, all: true}]
  - name: a document for each product and market
    query: |
      select p.id || '-' || m.code as id, p.id as product, m.code, concat(p.name, b.name) as shown
      from products p cross join markets m left join brands b on b.code = p.brand where state = 'live'
    idFormat: "{product}-{code}"
    follows: [{table: markets, all: true}]
