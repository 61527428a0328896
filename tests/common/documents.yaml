
# Documents of the kinds that real applications index, in the form of cases.yaml.

- name: a sum three tables down, and a count for each store
  schema: |
    create table film (id int primary key); create table copy (id int primary key, film_id int references film, store int);
    create table rental (id int primary key, copy_id int references copy); create table payment (id int primary key, rental_id int references rental, amount numeric);
    insert into film values (1), (2); insert into copy values (1, 1, 1), (2, 1, 2), (3, 1, 2);
    insert into rental values (1, 1), (2, 2), (3, 2); insert into payment values (1, 1, 0.99), (2, 2, 2.10), (3, 2, 0.20);
  tables:
    - name: film
      table: film
      columns: [id]
      fields:
        revenue: coalesce(copies.total, 0)
        per_store: (select jsonb_object_agg(store, n) from (select store, count(*) n from unnest(copies.store) store group by store) s)
    - {name: copies, table: copy, hidden: true, shape: List, columns: [store], aggregates: {total: sum(rentals.total)}}
    - {name: rentals, parent: copies, table: rental, aggregates: {total: sum(payments.total)}}
    - {name: payments, parent: rentals, table: payment, aggregates: {total: sum(amount)}}
  expected: |
    select jsonb_build_object('id', id,
      'revenue', (select coalesce(sum(amount), 0) from copy join rental on copy_id = copy.id join payment on rental_id = rental.id where film_id = film.id),
      'per_store', (select jsonb_object_agg(store, n) from (select store, count(*) n from copy where film_id = film.id group by store) s)) from film
  steps:
    - update payment set amount = 5 where id = 1
    - update copy set film_id = 2 where id = 2
    - update rental set copy_id = 1 where id = 2

- name: a post that exists only for those who touched it
  schema: |
    create table accounts (id bigint primary key, domain text);
    create table posts (id bigint primary key, account_id bigint references accounts, body text);
    create table media (id int primary key, post_id bigint references posts, caption text);
    create table likes (id int primary key, post_id bigint references posts, account_id bigint references accounts);
    insert into accounts values (1, null), (2, 'far.example'), (3, null); insert into posts values (10, 1, 'a'), (11, 2, 'b');
    insert into media values (1, 10, 'a cat'); insert into likes values (1, 10, 1), (2, 10, 3), (3, 11, 2);
  tables:
    - name: post
      table: posts
      where: author.value is not null or cardinality(likers.value) > 0
      columns: [id]
      fields:
        text: array_to_string(body || captions.value, ' / ')
        readers: array(select distinct n from unnest(author.value || likers.value) n where n is not null order by n)
    - {name: author, table: accounts, hidden: true, where: domain is null, value: id}
    - {name: captions, table: media, hidden: true, shape: List, value: caption}
    - {name: likers, table: accounts, hidden: true, through: {table: likes}, where: domain is null, shape: List, value: id}
  expected: |
    select jsonb_build_object('id', id, 'text', concat_ws(' / ', body, (select string_agg(caption, ' / ' order by id) from media where post_id = p.id)), 'readers', readers)
    from posts p, lateral (select array(select a.id from accounts a where domain is null
      and (a.id = p.account_id or a.id in (select account_id from likes where post_id = p.id)) order by a.id) readers) r where readers <> '{}'
  steps:
    - insert into likes values (4, 11, 3)
    - update media set post_id = 11
    - update accounts set domain = 'moved.example' where id = 3

- name: a fallback to the parent, and an order by a child's count
  schema: |
    create table shops (id int primary key, opened date); create table stats (shop_id int primary key references shops, last_sale date);
    create table goods (id int primary key, shop_id int references shops); create table sales (id int primary key, good_id int references goods);
    insert into shops values (1, '2020-01-01'), (2, '2021-01-01'); insert into stats values (1, '2026-01-01');
    insert into goods values (1, 1), (2, 1), (3, 1); insert into sales values (1, 3), (2, 3), (3, 2);
  tables:
    - {name: shop, table: shops, columns: [id], fields: {active_on: "coalesce(stats.last_sale, opened)"}}
    - {name: stats, table: stats, hidden: true, columns: [last_sale]}
    - {name: best, table: goods, shape: List, value: id, orderBy: [sales.n desc], limit: 2}
    - {name: sales, parent: best, table: sales, hidden: true, aggregates: {"n": count(*)}}
  expected: |
    select jsonb_build_object('id', id, 'active_on', coalesce((select last_sale from stats where shop_id = shops.id), opened),
      'best', array(select id from goods where shop_id = shops.id order by (select count(*) from sales where good_id = goods.id) desc, id limit 2)) from shops
  steps:
    - insert into sales values (4, 1), (5, 1), (6, 1)
    - delete from stats

- name: an owner that is a person or a team
  schema: |
    create table people (id bigint primary key, name text); create table teams (id bigint primary key, name text);
    create table rooms (id bigint primary key, owner_type varchar, owner_id bigint);
    insert into people values (1, 'p'); insert into teams values (1, 't'); insert into rooms values (1, 'Person', 1), (2, 'Team', 1);
  tables:
    - {name: room, table: rooms, columns: [id]}
    - {name: person, table: people, join: {id: owner_id}, where: "room.owner_type = 'Person'", value: name}
    - {name: team, table: teams, join: {id: owner_id}, where: "room.owner_type = 'Team'", value: name}
  expected: |
    select jsonb_build_object('id', id, 'person', (select name from people where id = owner_id and owner_type = 'Person'),
      'team', (select name from teams where id = owner_id and owner_type = 'Team')) from rooms
  steps:
    - update people set name = 'q'
    - update rooms set owner_type = 'Team' where id = 1
    - delete from teams

- name: joins by an array, a cast and a key inside jsonb
  schema: |
    create table tags (id int primary key, label text); create table papers (id uuid primary key, tag_ids int[] not null);
    create table grants (id int primary key, object_pk varchar(255) not null, user_id int); create table events (id int primary key, body jsonb);
    insert into tags values (1, 'x'), (2, 'y'); insert into papers values (md5('a')::uuid, '{1,2}'), (md5('b')::uuid, '{}');
    insert into grants values (1, md5('a')::uuid, 5), (2, '42', 6); insert into events values (1, jsonb_build_object('paper', md5('a')::uuid));
  tables:
    - {name: paper, table: papers, columns: [id]}
    - {name: tags, table: tags, join: {id: tag_ids}, shape: List, value: label}
    - {name: readers, table: grants, join: {object_pk: "id::text"}, shape: List, value: user_id}
    - {name: events, table: events, join: {"(body ->> 'paper')::uuid": id}, shape: List, value: id}
  expected: |
    select jsonb_build_object('id', id, 'tags', array(select label from tags where id = any (tag_ids) order by id),
      'readers', array(select user_id from grants where object_pk = papers.id::text order by id),
      'events', array(select id from events where (body ->> 'paper')::uuid = papers.id order by id)) from papers
  steps:
    - update tags set label = 'z' where id = 1
    - update papers set tag_ids = '{2}'
    - update grants set user_id = 9
    - update events set body = jsonb_build_object('paper', md5('b')::uuid)

- name: a key for each property, and nothing for what is empty
  schema: |
    create table products (id int primary key, note text); create table kinds (id int primary key, name text);
    create table properties (id int primary key, product_id int references products, kind_id int references kinds, setting text);
    insert into products values (1, null), (2, 'n'); insert into kinds values (1, 'Material'), (2, 'Brand');
    insert into properties values (1, 1, 1, 'clay'), (2, 1, 2, 'Acme');
  tables:
    - {name: product, table: products, columns: [id, note], fields: {settings: properties.pairs}, spread: [settings], omit: [Nulls, EmptyLists]}
    - {name: properties, table: properties, hidden: true, aggregates: {pairs: "jsonb_object_agg(lower(kind.value), setting)"}}
    - {name: kind, parent: properties, table: kinds, value: name}
    - {name: property_ids, table: properties, shape: List, value: id}
  expected: |
    select jsonb_strip_nulls(jsonb_build_object('id', id, 'note', note, 'property_ids', (select array_agg(id order by id) from properties where product_id = products.id)))
      || coalesce((select jsonb_object_agg(lower(name), setting) from properties join kinds on kinds.id = kind_id where product_id = products.id), '{}') from products
  steps:
    - update kinds set name = 'Maker' where id = 2
    - update properties set product_id = 2

- name: issues routed by project, and moved between projects
  schema: |
    create table issues (id int primary key, project_id int, title text); create table notes (id int primary key, issue_id int references issues on delete cascade);
    insert into issues select n, n % 7, 't' from generate_series(1, 60) n;
  tables:
    - {name: issue, table: issues, idFormat: "issue_{id}", routing: "project_{project_id}", columns: [id, project_id]}
    - {name: notes, table: notes, shape: List, value: id}
  index: {settings: {number_of_shards: 3, number_of_replicas: 0}}
  expected: select jsonb_build_object('id', id, 'project_id', project_id, 'notes', array(select id from notes where issue_id = issues.id order by id)) from issues
  id: "'issue_' || (d ->> 'id')"
  routing: "'project_' || (d ->> 'project_id')"
  steps:
    - insert into notes select id, id from issues
    - update issues set project_id = project_id + 1
    - update issues set project_id = id; update issues set project_id = id % 2
    - update issues set project_id = null where id < 10
    - delete from issues where id % 3 = 0

- name: routed rows that a child excludes, with two columns in the id
  schema: |
    create table tenants (code text primary key, active boolean); insert into tenants values ('a', true), ('b, "c"', true), ('', true);
    create table files (tenant text references tenants, n int, zone date, primary key (tenant, n));
    insert into files select code, n, date '2026-01-01' + n % 3 from tenants, generate_series(-3, 9) n;
  tables:
    - {name: file, table: files, idFormat: "{{{n}}}:{tenant}", routing: "{tenant}{zone}", where: n <> 5, columns: [tenant, "n", zone]}
    - {name: owner, table: tenants, required: true, where: active}
  index: {settings: {number_of_shards: 3}}
  expected: select to_jsonb(files) from files where n <> 5 and tenant in (select code from tenants where active)
  id: "'{' || (d ->> 'n') || '}:' || (d ->> 'tenant')"
  routing: (d ->> 'tenant') || (d ->> 'zone')
  steps:
    - update tenants set active = false where code = 'a'
    - update files set zone = zone + 1
    - update tenants set active = true
    - update files set zone = null where n < 2; update tenants set active = code = 'a'
    - update files set n = n + 100, zone = '2027-02-03' where tenant = 'a'

- name: values on which a join fails
  schema: |
    create table orders (id int primary key, coupon text); create table coupons (id int primary key, label text);
    create table logs (id int primary key, body jsonb);
    insert into coupons values (1, 'x'), (2, 'y'); insert into orders values (1, '1'), (2, 'none'), (3, null);
    insert into logs values (1, '{"order": 1}'), (2, '{"order": "oops"}'), (3, '{}');
  tables:
    - {name: purchase, table: orders, columns: [id]}
    - {name: coupon, table: coupons, join: {id: "coupon::int"}, value: label}
    - {name: logs, table: logs, join: {"(body ->> 'order')::int": id}, shape: List, value: id}
  expected: |
    select jsonb_build_object('id', id, 'coupon', (select label from coupons where id::text = coupon),
      'logs', array(select id from logs where body ->> 'order' = orders.id::text order by id)) from orders
  steps:
    - |
      insert into logs values (4, '{"order": "worse"}'), (5, '{"order": 2}')
    - update coupons set label = 'z'
    - update orders set coupon = case id when 1 then 'gone' else '2' end
    - |
      update logs set body = '{"order": 3}' where id = 2; update logs set body = '{"order": 1.5}' where id = 1
    - delete from logs where id in (1, 4, 5)

- name: lists of arrays, and own names before an entry's
  schema: |
    create type box_size as (width int); create table crates (id int primary key, size box_size);
    create table sizes (id int primary key references crates, width int);
    create table parts (id int primary key, crate_id int references crates, marks text[], price numeric);
    insert into crates values (1, row(7)), (2, row(8)); insert into sizes values (1, 70);
    insert into parts values (1, 1, '{a,b}', 0.10), (2, 1, '{c}', 0.20), (3, 1, null, null);
  tables:
    - name: crate
      table: crates
      columns: [id]
      fields: {own: (size).width, same: crates.id, marks: cheap.marks, prices: cheap.price, other: outside.width}
    - {name: outside, table: sizes, hidden: true, columns: [width]}
    - {name: crates, table: sizes, hidden: true, required: true, fields: {id: width}}
    - {name: cheap, table: parts, hidden: true, shape: List, columns: [marks, price], orderBy: [price desc nulls last], limit: 2}
  expected: |
    select jsonb_build_object('id', id, 'own', (size).width, 'same', id, 'other', width,
      'marks', array(select to_jsonb(marks) from parts where crate_id = crates.id order by price desc nulls last, id limit 2),
      'prices', array(select price from parts where crate_id = crates.id order by price desc nulls last, id limit 2))
    from crates join sizes using (id)
  steps:
    - insert into sizes values (2, 80)
    - update parts set price = 9.990 where id = 3

- name: stored json keeps its nulls, and a declared field wins over a spread one
  schema: |
    create table chunks (id int primary key, note text, meta jsonb, extra jsonb);
    insert into chunks values (1, null, '{"id": 9, "page": 2}', '{"a": null, "b": []}'), (2, 'n', null, null), (3, 'm', '{"note": 1}', '{}');
  tables:
    - {name: chunk, table: chunks, columns: [id, note, meta, extra], spread: [meta], omit: [Nulls, EmptyLists]}
  expected: |
    select coalesce(meta - 'note', '{}') || jsonb_strip_nulls(jsonb_build_object('id', id, 'note', note))
      || case when extra is null then '{}' else jsonb_build_object('extra', extra) end from chunks
  steps:
    - |
      update chunks set meta = '{"weight": 12345678901234567890.10, "source": "x"}' where id = 2
