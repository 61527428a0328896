# See tests/common/shop_queries.rs. Only the entries with `follows` need anything declared.
schema: |
  create table categories (id int primary key, parent_id int, name varchar(50));
  create table brands (code varchar(10) primary key, name varchar(50));
  create table products (id bigint unsigned primary key, brand varchar(10), category_id int, name varchar(50), price decimal(8, 2),
    state enum ('draft', 'live'), attributes json);
  create table meta (id int primary key, product_id bigint unsigned, k varchar(20), v longtext, foreign key (product_id) references products (id) on delete cascade);
  create table tags (id int primary key, label varchar(20) character set latin1);
  create table product_tags (product_id int, tag_id int, primary key (product_id, tag_id));
  create table reviews (id int primary key, product_id int not null, stars int, written date);
  create table locales (code char(2) primary key); insert into locales values ('de'), ('fr');
  create table `Stock Levels` (`Product` bigint primary key, `order` int);
  insert into categories values (1, null, 'top'), (2, 1, 'middle'), (3, 2, 'leaf'), (4, null, 'alone');
  insert into brands values ('a', 'Acme'), ('b', 'Bolt');
  insert into products values (1, 'A', 2, 'p1', 1.5, 'live', '{"brand": "a"}'), (2, 'b', 3, 'p2', 3, 'live', '{}'),
    (3, null, 3, 'p3', 4.5, 'live', null), (4, 'a', 4, 'p4', 6, 'live', '{"brand": "b"}'), (5, 'a', 1, 'p5', 1, 'live', null);
  insert into meta values (1, 1, 'size', 'M'), (2, 1, 'thumbnail', '2'), (3, 5, 'size', 'L');
  insert into tags values (1, 'one'), (2, 'twö');
  insert into product_tags values (1, 1), (1, 2), (2, 2);
  insert into reviews values (1, 1, 5, '2020-01-01'), (2, 1, 3, '2021-01-01'), (3, 2, 4, '2020-06-01');
  insert into `Stock Levels` values (1, 4);
  create view rated as select product_id, max(stars) as stars from reviews group by product_id;
  create view listed as select p.*, r.stars from products p left join rated r on r.product_id = p.id where state = 'live'
writes:
  - insert into products (id, brand, name, price, state) values (0, 'B', 'p0', 0.5, 'draft')
  - update categories set name = 'new top' where id = 1
  - update categories set parent_id = 4 where id = 2
  - update brands set name = 'Apex' where code = 'a'
  - update brands set code = 'c' where code = 'b'
  - update tags set label = 'deux' where id = 2
  - update product_tags set product_id = 3 where product_id = 2; insert into product_tags values (4, 1)
  - update reviews set product_id = 3 where id = 2
  - update meta set v = '4' where id = 2; update meta set product_id = 2 where id = 1
  - update `Stock Levels` set `Product` = 2, `order` = 9
  - update products set category_id = 3, price = 100, brand = 'c' where id = 1
  - update products set state = 'draft', attributes = '{"brand":"c"}' where id = 2
  - update products set name = 'renamed' where id = 4
  - update products set id = 7 where id = 3
  - delete from products where id = 5; delete from reviews
entries:
  - name: nested views
    query: select id, stars as shown from listed
  - name: a join in any letter case
    query: select p.id, b.name as shown from products p left join brands b on b.code = p.brand
  - name: a junction and an ordered list
    query: |
      select p.id, group_concat(t.label order by t.id separator ', ') as shown
      from products p left join product_tags pt on pt.product_id = p.id left join tags t on t.id = pt.tag_id group by p.id
  - name: attributes by key
    query: |
      select p.id, max(case when m.k = 'size' then m.v end) as shown
      from products p left join meta m on m.product_id = p.id group by p.id
  - name: a key in an attribute
    query: |
      select p.id, other.name as shown from products p
      left join meta m on m.product_id = p.id and m.k = 'thumbnail' left join products other on other.id = cast(m.v as unsigned)
  - name: a key in JSON
    query: select p.id, b.name as shown from products p left join brands b on b.code = p.attributes ->> '$.brand'
  - name: the latest row by a window
    query: |
      with ranked as (select *, row_number() over (partition by product_id order by written desc) as place from reviews)
      select p.id, ranked.stars as shown from products p left join ranked on product_id = p.id and place = 1
  - name: a tree from the top
    query: |
      with recursive tree as (
        select id, cast(name as char(200)) as path from categories where parent_id is null
        union all select c.id, concat(path, '/', c.name) from categories c join tree on tree.id = c.parent_id)
      select p.id, path as shown from products p left join tree on tree.id = category_id
  - name: ids that are put together in each branch
    query: select concat('product-', id) as id, name as shown from products union all select concat('brand-', code), name from brands
  - name: names that need quotes
    query: "select p.id, if(s.`order` > 5, 'many', 'few') as shown from products p left join `Stock Levels` s on s.`Product` = p.id # the end"
  - name: a rank among the siblings
    query: select id, category_id, rank() over (partition by category_id order by price) as shown from products
    follows: [{table: products, join: {category_id: category_id}}]
  - name: the best few
    query: select id, name as shown from products order by price desc, id limit 3
    follows: [{table: products, all: true}]
  - name: a document for each product and locale
    query: |
      select concat(p.id, '-', l.code) as id, p.id as product, l.code, concat_ws(' ', p.name, b.name) as shown
      from products p cross join locales l left join brands b on b.code = p.brand where state = 'live'
    idFormat: "{product}-{code}"
    follows: [{table: locales, all: true}]
  - name: groups whose id can be spelt in several ways
    query: select brand as id, count(*) as shown from products where brand is not null group by brand
