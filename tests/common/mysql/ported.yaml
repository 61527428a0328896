# The cases of ../cases.yaml, ../documents.yaml and ../migrations.yaml that have a meaning in MySQL, in the same form.
# A `gap` step must open one, and any other must not. `<<a order by b>>` is a JSON array; see cases.rs.

- name: children move and cascade
  schema: |
    create table p (id int primary key, name text);
    create table c (id int primary key, p_id int, foreign key (p_id) references p (id) on update cascade on delete cascade);
    create table g (id int primary key, c_id int, v text, foreign key (c_id) references c (id) on delete cascade);
    insert into p values (1, 'a'), (2, 'b'); insert into c values (1, 1), (2, 2); insert into g values (1, 1, 'x');
  tables:
    - {name: p, table: p, columns: [id, name]}
    - {name: cs, table: c, shape: List, columns: [id]}
    - {name: gs, parent: cs, table: g, shape: List, value: v}
  expected: |
    select json_object('id', id, 'name', name, 'cs', (
      select <<json_object('id', c.id, 'gs', (select <<v order by g.id>> from g where c_id = c.id)) order by c.id>> from c where p_id = p.id)) from p
  steps:
    - update g set c_id = 2
    - update c set p_id = 1 where id = 2
    - update p set id = 9 where id = 1
    - delete from c where id = 2
    - delete from p where id = 9

- name: one table in several places
  schema: |
    create table people (id int primary key, name text); create table calls (id int primary key, caller int, callee int);
    insert into people values (1, 'a'), (2, 'b'); insert into calls values (1, 1, 2), (2, 2, 2);
  tables:
    - {name: person, table: people, columns: [id, name]}
    - {name: calls, table: calls, join: {caller: id}, shape: List, columns: [id]}
    - {name: callee, parent: calls, table: people, join: {id: callee}, value: name}
  expected: |
    select json_object('id', id, 'name', name, 'calls', (
      select <<json_object('id', c.id, 'callee', (select name from people q where q.id = c.callee)) order by c.id>> from calls c where caller = p.id)) from people p
  steps:
    - update people set name = 'n' where id = 2
    - update calls set callee = null where id = 1

- name: a tree, regrafted and then made a cycle
  schema: |
    create table nodes (id int primary key, up int, name text, foreign key (up) references nodes (id));
    insert into nodes values (1, null, 'a'), (2, 1, 'b'), (3, 2, 'c'), (4, null, 'd');
  tables:
    - {name: node, table: nodes, columns: [id]}
    - {name: path, table: nodes, join: {id: id}, ancestors: {id: up}, shape: List, value: name}
  expected: |
    with recursive w as (
      select id as start, up, name, 0 as depth, cast(id as char(99)) as seen from nodes
      union all select start, m.up, m.name, depth + 1, concat(seen, ',', m.id) from w join nodes m on m.id = w.up where not find_in_set(m.id, seen))
    select json_object('id', start, 'path', <<name order by depth desc>> ) from w group by start
  steps:
    - update nodes set name = 'z' where id = 1
    - update nodes set up = 4 where id = 2
    - update nodes set up = 3 where id = 4

- name: a junction with no primary key, as Prisma makes them
  schema: |
    create table Post (id int primary key); create table Tag (id int primary key, label text);
    create table _PostToTag (A int not null, B int not null, unique (A, B),
      foreign key (A) references Post (id) on delete cascade on update cascade,
      foreign key (B) references Tag (id) on delete cascade on update cascade);
    insert into Post values (1), (2); insert into Tag values (1, 'x'), (2, 'y');
  tables:
    - {name: post, table: Post, columns: [id]}
    - {name: tags, table: Tag, through: {table: _PostToTag}, shape: List, value: label}
  expected: select json_object('id', id, 'tags', (select <<label order by t.id>> from Tag t join _PostToTag on B = t.id where A = p.id)) from Post p
  steps:
    - insert into _PostToTag values (1, 1), (1, 2), (2, 2)
    - update Tag set label = 'z' where id = 2
    - delete from _PostToTag where A = 1 and B = 1
    - delete from Post where id = 2
    - gap: delete from Tag where id = 2

- name: a join on an ordinary column, and filters on both sides
  schema: |
    create table p (id int primary key, name text, hidden boolean not null default false);
    create table notes (id int primary key, about text, state text);
    insert into p (id, name) values (1, 'a'), (2, 'b'); insert into notes values (1, 'a', 'ok');
  tables:
    - {name: p, table: p, where: not hidden, columns: [id]}
    - {name: notes, table: notes, join: {about: name}, where: "state = 'ok'", shape: List, value: id}
  expected: select json_object('id', id, 'notes', (select <<id order by id>> from notes where about = p.name and state = 'ok')) from p where not hidden
  steps:
    - update notes set about = 'b'
    - update p set name = 'b' where id = 1
    - update notes set state = 'no'
    - update p set hidden = true where id = 1
    - update p set hidden = false

- name: awkward names, and one name in two databases
  id: d ->> '$.Id'
  schema: |
    create database {database}_other;
    create table `Order-Line` (`Id` int primary key, `user` text, `it's ``odd``, é` int);
    create table {database}_other.`Order-Line` (`Id` int primary key, basePrice int);
  tables:
    - {name: line, table: Order-Line, columns: [Id, user], fields: {odd: "`it's ``odd``, é`"}}
    - {name: old, table: "{database}_other.Order-Line", join: {Id: Id}, columns: [basePrice]}
  expected: |
    select json_object('Id', Id, 'user', user, 'odd', `it's ``odd``, é`, 'old',
      (select json_object('basePrice', basePrice) from {database}_other.`Order-Line` a where a.Id = l.Id)) from `Order-Line` l
  steps:
    - insert into `Order-Line` values (3, 'u', 1)
    - update `Order-Line` set `it's ``odd``, é` = 2
    - insert into {database}_other.`Order-Line` values (3, 10)
    - delete from {database}_other.`Order-Line`

- name: uuid and enum keys
  schema: |
    create table u (id binary(16) primary key, kinds set('b', 'a'));
    create table uses (u_id binary(16), kind enum('b', 'a', 'c,d'), primary key (u_id, kind), foreign key (u_id) references u (id));
    insert into u values (uuid_to_bin('ff000000-0000-4000-8000-000000000000'), 'a,b');
  tables:
    - {name: u, table: u, columns: [id, kinds]}
    - {name: uses, table: uses, shape: List, value: kind}
  expected: select json_object('id', lower(hex(id)), 'kinds', kinds, 'uses', (select <<kind order by kind + 0>> from uses where u_id = u.id)) from u
  steps:
    - insert into uses select id, k from u, (values row('a'), row('b'), row('c,d')) v (k)
    - delete from uses where kind = 'a'
    - insert into u values (0x00ff, '')

- name: composite ids that collide when joined
  id: concat('[', json_quote(d ->> '$.a'), ',', json_quote(d ->> '$.b'), ']')
  schema: create table t (a varchar(20), b enum('z', 'y,z', 'y:z', 'y","z'), n int, primary key (a, b)) collate utf8mb4_bin;
  tables:
    - {name: t, table: t, columns: [a, b, n]}
  expected: select json_object('a', a, 'b', b, 'n', n) from t
  steps:
    - insert into t select concat('x', s, 'y'), 'z', 1 from (values row(','), row(':'), row('\\'), row(''''), row('","')) v (s)
    - insert into t values ('x', 1, 2), ('x', 2, 2), ('x', 3, 2), ('x', 4, 2), ('w', 1, 2), ('w', 2, 2)
    - delete from t where n <> 2

- name: a row moves between partitions, and a partition is dropped
  id: concat('["', d ->> '$.id', '","', d ->> '$.region', '"]')
  schema: |
    create table e (id int, region int, primary key (id, region)) partition by list (region) (partition e1 values in (1), partition e2 values in (2));
    insert into e values (1, 1), (2, 1);
  tables:
    - {name: e, table: e, columns: [id, region]}
  expected: select json_object('id', id, 'region', region) from e
  steps:
    - update e set region = 2 where id = 1
    - alter table e add partition (partition e3 values in (3), partition e4 values in (4))
    - insert into e values (3, 3), (4, 4)
    - gap: alter table e drop partition e1
    - gap: alter table e truncate partition e3
    - create table loose (id int, region int, primary key (id, region)); insert into loose values (5, 2)
    - gap: alter table e exchange partition e2 with table loose

- name: a large value that the update leaves alone
  schema: |
    create table p (id int primary key, name text, body mediumtext); create table c (id int primary key, p_id int, j json);
    insert into p values (1, 'a', repeat('word ', 400000)); insert into c values (1, 1, json_array(repeat('x', 900000))), (2, 1, null);
  tables:
    - {name: p, table: p, columns: [id, name, body]}
    - {name: cs, table: c, join: {p_id: id}, shape: List, value: j}
  expected: select json_object('id', id, 'name', name, 'body', body, 'cs', json_array((select j from c where id = 1), null)) from p
  steps:
    - update p set name = 'n'
    - update p set body = concat(body, 'more')

- name: truncate
  schema: |
    create table p (id int primary key); create table c (id int primary key, p_id int);
    insert into p values (1), (2); insert into c values (1, 1);
  tables:
    - {name: p, table: p, columns: [id]}
    - {name: cs, table: c, join: {p_id: id}, shape: List, value: id}
  expected: select json_object('id', id, 'cs', (select <<id order by id>> from c where p_id = p.id)) from p
  steps:
    - gap: truncate c
    - gap: truncate p; insert into p values (1), (3)

- name: a sum three tables down, and a count for each store
  schema: |
    create table film (id int primary key); create table copy (id int primary key, film_id int, store int, foreign key (film_id) references film (id));
    create table rental (id int primary key, copy_id int, foreign key (copy_id) references copy (id));
    create table payment (id int primary key, rental_id int, amount decimal(9, 2), foreign key (rental_id) references rental (id));
    insert into film values (1), (2); insert into copy values (1, 1, 1), (2, 1, 2), (3, 1, 2);
    insert into rental values (1, 1), (2, 2), (3, 2); insert into payment values (1, 1, 0.99), (2, 2, 2.10), (3, 2, 0.20);
  tables:
    - name: film
      table: film
      columns: [id]
      fields:
        revenue: coalesce(copies.total, 0)
        per_store: (select json_objectagg(store, n) from (select store, count(*) n from json_table(copies.store, '$[*]' columns (store int path '$')) j group by store) s)
    - {name: copies, table: copy, hidden: true, shape: List, columns: [store], aggregates: {total: sum(rentals.total)}}
    - {name: rentals, parent: copies, table: rental, aggregates: {total: sum(payments.total)}}
    - {name: payments, parent: rentals, table: payment, aggregates: {total: sum(amount)}}
  expected: |
    select json_object('id', id,
      'revenue', (select coalesce(sum(amount), 0) from copy join rental on copy_id = copy.id join payment on rental_id = rental.id where film_id = film.id),
      'per_store', (select json_objectagg(store, n) from (select film_id, store, count(*) n from copy group by 1, 2) s where film_id = film.id)) from film
  steps:
    - update payment set amount = 5 where id = 1
    - update copy set film_id = 2 where id = 2
    - update rental set copy_id = 1 where id = 2

- name: a post that exists only for those who touched it
  schema: |
    create table accounts (id bigint primary key, domain text);
    create table posts (id bigint primary key, account_id bigint, body text, foreign key (account_id) references accounts (id));
    create table media (id int primary key, post_id bigint, caption text, foreign key (post_id) references posts (id));
    create table likes (id int primary key, post_id bigint, account_id bigint, foreign key (post_id) references posts (id), foreign key (account_id) references accounts (id));
    insert into accounts values (1, null), (2, 'far.example'), (3, null); insert into posts values (10, 1, 'a'), (11, 2, 'b');
    insert into media values (1, 10, 'a cat'), (2, 10, 'a dog'); insert into likes values (1, 10, 1), (2, 10, 3), (3, 11, 2);
  tables:
    - name: post
      table: posts
      where: author.value is not null or json_length(likers.value) > 0
      columns: [id]
      fields: {text: "concat_ws(' / ', body, captions.joined)", readers: likers.value}
    - {name: author, table: accounts, hidden: true, where: domain is null, value: id}
    - {name: captions, table: media, hidden: true, orderBy: [id desc], aggregates: {joined: "group_concat(caption separator ' / ')"}}
    - {name: likers, table: accounts, hidden: true, through: {table: likes}, where: domain is null, shape: List, value: id}
  expected: |
    select json_object('id', id, 'text', concat_ws(' / ', body, (select group_concat(caption order by id desc separator ' / ') from media where post_id = p.id)),
      'readers', (select <<a.id order by a.id>> from accounts a join likes on account_id = a.id where domain is null and post_id = p.id))
    from posts p where exists (select 1 from accounts a where domain is null and (a.id = p.account_id or a.id in (select account_id from likes where post_id = p.id)))
  steps:
    - insert into likes values (4, 11, 3)
    - update media set post_id = 11
    - update accounts set domain = 'moved.example' where id = 3

- name: a fallback to the parent, and an order by a child's count
  schema: |
    create table shops (id int primary key, opened date); create table stats (shop_id int primary key, last_sale date, foreign key (shop_id) references shops (id));
    create table goods (id int primary key, shop_id int, foreign key (shop_id) references shops (id));
    create table sales (id int primary key, good_id int, foreign key (good_id) references goods (id));
    insert into shops values (1, '2020-01-01'), (2, '2021-01-01'); insert into stats values (1, '2026-01-01');
    insert into goods values (1, 1), (2, 1), (3, 1); insert into sales values (1, 3), (2, 3), (3, 2);
  tables:
    - {name: shop, table: shops, columns: [id], fields: {active_on: "coalesce(stats.last_sale, opened)"}}
    - {name: stats, table: stats, hidden: true, columns: [last_sale]}
    - {name: best, table: goods, shape: List, value: id, orderBy: [sales.n desc], limit: 2}
    - {name: sales, parent: best, table: sales, hidden: true, aggregates: {"n": count(*)}}
  expected: |
    select json_object('id', id, 'active_on', coalesce((select last_sale from stats where shop_id = shops.id), opened),
      'best', (select <<id order by place>> from (
        select id, shop_id, row_number() over (partition by shop_id order by (select count(*) from sales where good_id = goods.id) desc, id) as place
        from goods) ranked where shop_id = shops.id and place <= 2)) from shops
  steps:
    - insert into sales values (4, 1), (5, 1), (6, 1)
    - delete from stats

- name: an owner that is a person or a team
  schema: |
    create table people (id bigint primary key, name text); create table teams (id bigint primary key, name text);
    create table rooms (id bigint primary key, owner_type varchar(20), owner_id bigint);
    insert into people values (1, 'p'); insert into teams values (1, 't'); insert into rooms values (1, 'Person', 1), (2, 'Team', 1), (3, null, 1);
  tables:
    - {name: room, table: rooms, columns: [id]}
    - {name: person, table: people, join: {id: owner_id}, where: "room.owner_type = 'Person'", value: name}
    - {name: team, table: teams, join: {id: owner_id}, where: 'room.owner_type = "team"', value: name}
  expected: |
    select json_object('id', id, 'person', (select name from people where id = owner_id and owner_type = 'Person'),
      'team', (select name from teams where id = owner_id and owner_type = 'Team')) from rooms
  steps:
    - update people set name = 'q'
    - update rooms set owner_type = 'Team' where id = 1
    - delete from teams

- name: joins by an array, a cast and a key inside JSON
  schema: |
    create table tags (id int primary key, label text); create table papers (id int primary key, tag_ids json);
    create table grants (id int primary key, object_pk varchar(255) collate utf8mb4_unicode_ci not null, user_id int); create table events (id int primary key, body json);
    insert into tags values (1, 'x'), (2, 'y'); insert into papers values (7, '[1, 2, 2]'), (8, '[]'), (9, null);
    insert into grants values (1, '7', 5), (2, 'other', 6); insert into events values (1, '{"paper": 7}'), (2, '{"paper": "oops"}'), (3, '{}');
  tables:
    - {name: paper, table: papers, columns: [id]}
    - {name: tags, table: tags, join: {id: tag_ids}, shape: List, value: label}
    - {name: readers, table: grants, join: {object_pk: "cast(id as char)"}, shape: List, value: user_id}
    - {name: events, table: events, join: {"body -> '$.paper'": id}, shape: List, value: id}
  expected: |
    select json_object('id', id, 'tags', (select <<label order by id>> from tags where id member of (tag_ids)),
      'readers', (select <<user_id order by id>> from grants where object_pk = papers.id),
      'events', (select <<id order by id>> from events where body -> '$.paper' = papers.id)) from papers
  steps:
    - update tags set label = 'z' where id = 1
    - update papers set tag_ids = '[2, 0.6]'
    - update grants set user_id = 9
    - update events set body = json_object('paper', 8)

- name: a key for each property, and nothing for what is empty
  schema: |
    create table products (id int primary key, note text); create table kinds (id int primary key, name text);
    create table properties (id int primary key, product_id int, kind_id int, setting text,
      foreign key (product_id) references products (id), foreign key (kind_id) references kinds (id));
    insert into products values (1, null), (2, 'n'); insert into kinds values (1, 'Material'), (2, 'Brand');
    insert into properties values (1, 1, 1, 'clay'), (2, 1, 2, 'Acme');
  tables:
    - {name: product, table: products, columns: [id, note], fields: {settings: properties.pairs}, spread: [settings], omit: [Nulls, EmptyLists]}
    - {name: properties, table: properties, hidden: true, aggregates: {pairs: "json_objectagg(lower(kind.value), setting)"}}
    - {name: kind, parent: properties, table: kinds, value: name}
    - {name: property_ids, table: properties, shape: List, value: id}
  expected: |
    select json_merge_patch('{}', json_object('id', id, 'note', note,
        'property_ids', (select <<id order by id>> from properties where product_id = products.id having count(*) > 0)),
      coalesce((select json_objectagg(lower(name), setting) from properties join kinds on kinds.id = kind_id where product_id = products.id), '{}')) from products
  steps:
    - update kinds set name = 'Maker' where id = 2
    - update properties set product_id = 2

- name: issues routed by project, and moved between projects
  schema: |
    create table issues (id int primary key, project_id int, title text);
    create table notes (id int primary key, issue_id int, foreign key (issue_id) references issues (id) on delete cascade);
    insert into issues with recursive s (n) as (select 1 union all select n + 1 from s where n < 60) select n, n % 7, 't' from s;
  tables:
    - {name: issue, table: issues, idFormat: "issue_{id}", routing: "project_{project_id}", columns: [id, project_id]}
    - {name: notes, table: notes, shape: List, value: id}
  index: {settings: {number_of_shards: 3, number_of_replicas: 0}}
  expected: select json_object('id', id, 'project_id', project_id, 'notes', (select <<id order by id>> from notes where issue_id = issues.id)) from issues
  id: concat('issue_', d ->> '$.id')
  routing: concat('project_', nullif(d ->> '$.project_id', 'null'))
  steps:
    - insert into notes select id, id from issues
    - update issues set project_id = project_id + 1
    - update issues set project_id = id; update issues set project_id = id % 2
    - update issues set project_id = null where id < 10
    - delete from issues where id % 3 = 0

- name: routed rows that a child excludes, with two columns in the id
  schema: |
    create table tenants (code varchar(20) primary key, active boolean); insert into tenants values ('a', true), ('b, "c"', true), ('', true);
    create table files (tenant varchar(20), n int, zone date, primary key (tenant, n), foreign key (tenant) references tenants (code));
    insert into files with recursive s (n) as (select -3 union all select n + 1 from s where n < 9) select code, n, '2026-01-05' + interval n % 3 day from tenants, s;
  tables:
    - {name: file, table: files, idFormat: "{{{n}}}:{tenant}", routing: "{tenant}{zone}", where: n <> 5, columns: [tenant, "n", zone]}
    - {name: owner, table: tenants, required: true, where: active}
  index: {settings: {number_of_shards: 3}}
  expected: select json_object('tenant', tenant, 'n', n, 'zone', zone) from files where n <> 5 and tenant in (select code from tenants where active)
  id: concat('{', d ->> '$.n', '}:', d ->> '$.tenant')
  routing: concat(d ->> '$.tenant', nullif(d ->> '$.zone', 'null'))
  steps:
    - update tenants set active = false where code = 'a'
    - update files set zone = zone + interval 1 day
    - update tenants set active = true
    - update files set zone = null where n < 2; update tenants set active = code = 'a'
    - update files set n = n + 100, zone = '2027-02-03' where tenant = 'a'

- name: lists of arrays, and own names before an entry's
  schema: |
    create table crates (id int primary key); create table sizes (id int primary key, width int, foreign key (id) references crates (id));
    create table parts (id int primary key, crate_id int, marks json, price decimal(30, 3), made timestamp null, new boolean, foreign key (crate_id) references crates (id));
    insert into crates values (1), (2); insert into sizes values (1, 70);
    insert into parts values (1, 1, '["a", "b"]', 0.10, '2026-01-02 03:04:00', 1), (2, 1, '["c"]', 0.20, null, 0), (3, 1, null, null, null, null);
  tables:
    - name: crate
      table: crates
      columns: [id]
      fields: {same: crates.id, marks: cheap.marks, prices: cheap.price, made: cheap.made, new: cheap.new, other: outside.width}
    - {name: outside, table: sizes, hidden: true, columns: [width]}
    - {name: crates, table: sizes, hidden: true, required: true, fields: {id: width}}
    - {name: cheap, table: parts, hidden: true, shape: List, columns: [marks, price, made, new], orderBy: [price nulls last], limit: 2}
  expected: |
    with cheap as (select * from (select *, row_number() over (partition by crate_id order by price is null, price, id) as place from parts) p where place <= 2)
    select json_object('id', id, 'same', id, 'other', width,
      'marks', (select <<marks order by place>> from cheap where crate_id = crates.id),
      'prices', (select <<price order by place>> from cheap where crate_id = crates.id),
      'made', (select <<date_format(made, '%Y-%m-%dT%T+00:00') order by place>> from cheap where crate_id = crates.id),
      'new', (select <<cast(elt(new + 1, 'false', 'true') as json) order by place>> from cheap where crate_id = crates.id))
    from crates join sizes using (id)
  steps:
    - insert into sizes values (2, 80)
    - update parts set price = 0.001 where id = 3

- name: stored json keeps its nulls, and a declared field wins over a spread one
  schema: |
    create table chunks (id int primary key, note text, meta json, extra json);
    insert into chunks values (1, null, '{"id": 9, "page": 2}', '{"a": null, "b": []}'), (2, 'n', null, null), (3, 'm', '{"note": 1}', '{}');
  tables:
    - {name: chunk, table: chunks, columns: [id, note, meta, extra], spread: [meta], omit: [Nulls, EmptyLists]}
  expected: |
    select json_merge_preserve(json_merge_patch(coalesce(meta, '{}'), json_object('id', id, 'note', note)),
      if(extra is null, json_object(), json_object('extra', extra))) from chunks
  steps:
    - |
      update chunks set meta = '{"weight": 1.5, "source": "x"}' where id = 2

- name: nulls filled in, then NOT NULL
  schema: |
    create table items (id int primary key, archived boolean, state varchar(9));
    insert into items values (1, false, null), (2, null, 'x');
  tables:
    - {name: item, table: items, where: archived = false, columns: [id, state]}
  expected: select json_object('id', id, 'state', state) from items where archived = false
  steps:
    - alter table items alter state set default 'draft'; update items set state = 'draft' where state is null
    - gap: update items set archived = false where archived is null; alter table items modify archived boolean not null

- name: a column is given another collation
  schema: |
    create table sites (code varchar(9) primary key); create table racks (id int primary key, site varchar(9), name varchar(100));
    insert into sites values ('a'); insert into racks values (1, 'a', 'b'), (2, 'A', 'c'), (3, 'a', 'C');
  tables:
    - {name: site, table: sites, fields: {id: code}}
    - {name: racks, table: racks, join: {site: code}, shape: List, orderBy: [name], value: name}
  expected: select json_object('id', code, 'racks', (select <<name order by name, id>> from racks where site = code)) from sites
  steps:
    - gap: alter table sites convert to character set utf8mb4 collate utf8mb4_bin; alter table racks convert to character set utf8mb4 collate utf8mb4_bin

- name: a table edited under another name
  schema: create table tags (id int primary key, label text); insert into tags values (1, 'x');
  tables:
    - {name: tag, table: tags, columns: [id, label]}
  expected: select json_object('id', id, 'label', label) from tags
  steps:
    - gap: rename table tags to tags_tmp; update tags_tmp set label = 'y'; rename table tags_tmp to tags

- name: a child with a generated column and an optional parent
  schema: |
    create table authors (id int primary key);
    create table posts (id int primary key, author_id int, title text, loud text as (upper(title)), foreign key (author_id) references authors (id) on delete set null);
    insert into authors values (1), (2); insert into posts (id, author_id, title) values (1, 1, 'a'), (2, null, 'b');
  tables:
    - {name: author, table: authors, columns: [id]}
    - {name: titles, table: posts, shape: List, value: loud}
  expected: select json_object('id', id, 'titles', (select <<upper(title) order by id>> from posts where author_id = authors.id)) from authors
  steps:
    - update posts set author_id = 2
    - update posts set title = 'c'
    - delete from authors where id = 2

- name: a collection table with no key
  schema: |
    create table book (id bigint primary key); create table book_keywords (book_id bigint not null, keyword text, foreign key (book_id) references book (id));
    insert into book values (1), (2); insert into book_keywords values (1, 'x'), (1, 'x'), (1, 'y');
  tables:
    - {name: book, table: book, columns: [id]}
    - {name: keywords, table: book_keywords, shape: List, value: keyword, orderBy: [keyword]}
  expected: select json_object('id', id, 'keywords', (select <<keyword order by keyword>> from book_keywords where book_id = id)) from book
  steps:
    - update book_keywords set book_id = 2 where keyword = 'y'
