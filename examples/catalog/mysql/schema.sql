-- The catalog of ../schema.sql, for MySQL.
create table categories (
    id        int primary key,
    parent_id int,
    name      varchar(200) not null,
    foreign key (parent_id) references categories (id)
);

create table products (
    id          bigint primary key,
    category_id int,
    name        varchar(200) not null,
    description text,
    status      varchar(20) not null default 'active',
    view_count  bigint not null default 0,
    created_at  timestamp not null default current_timestamp,
    foreign key (category_id) references categories (id)
);

create table product_variants (
    id         bigint primary key,
    product_id bigint not null,
    sku        varchar(40) not null,
    price      decimal(10, 2) not null,
    stock      int not null,
    foreign key (product_id) references products (id) on delete cascade
);
