-- A small CRM with a help centre. One search box covers its contacts, deals and articles.
create table companies (
    id   bigint primary key,
    name text not null
);

create table contacts (
    id         bigint primary key,
    company_id bigint references companies on delete set null,
    name       text not null,
    email      text
);
create index on contacts (company_id);

create table deals (
    id         bigint primary key,
    contact_id bigint not null references contacts on delete cascade,
    title      text not null,
    stage      text not null
);
create index on deals (contact_id);

create table notes (
    id      bigint primary key,
    deal_id bigint not null references deals on delete cascade,
    body    text not null
);
create index on notes (deal_id);

create table articles (
    id         bigint primary key,
    title      text not null,
    body       text not null,
    publish_at timestamptz,
    retire_at  timestamptz
);
-- These two let indexpipe find the articles whose time has come.
create index on articles (publish_at);
create index on articles (retire_at);
