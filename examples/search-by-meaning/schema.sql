-- A small shop whose products are found by what they are for.
create table brands (
    id   integer primary key,
    name text not null
);

create table products (
    id          integer primary key,
    brand_id    integer references brands,
    name        text,
    description text,
    price       numeric(10, 2) not null default 1
);

create index on products (brand_id);

alter table brands   replica identity full;
alter table products replica identity full;
