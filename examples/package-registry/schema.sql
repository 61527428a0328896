-- Packages and their releases. A search shows each package once, as its current release describes it.
create table packages (
    id     bigint primary key,
    name   text not null,         -- as its owner spells it
    slug   text not null unique,  -- as it appears in a URL
    frozen boolean not null default false
);
create table releases (
    id           bigint primary key,
    package_id   bigint not null references packages on delete cascade,
    major        integer not null,
    minor        integer not null,
    preview      boolean not null default false,
    withdrawn    boolean not null default false,
    summary      text,
    homepage     text,
    keywords     text[] not null default '{}',
    published_at timestamptz not null
);
create table readmes (release_id bigint primary key references releases on delete cascade, body text not null);
create table archives (
    id         bigint primary key,
    release_id bigint not null references releases on delete cascade,
    platform   text not null
);

create table topics (id integer primary key, parent_id integer references topics, title text not null);
create table release_topics (
    release_id bigint references releases on delete cascade,
    topic_id   integer references topics,
    primary key (release_id, topic_id)
);

-- These two are filled by other systems, which know a package by its name and not by its id.
create table advisories (id integer primary key, code text not null, slugs text[] not null, fixed_in text);
create table downloads  (lower_name text primary key, total bigint not null);

create index on packages (lower(name));
create index on releases (package_id);
create index on archives (release_id);
create index on topics (parent_id);
create index on release_topics (topic_id);
create index on advisories using gin (slugs);

-- A change must carry the old document id, and the old value of a join column outside the primary key.
alter table packages   replica identity full;
alter table releases   replica identity full;
alter table archives   replica identity full;
alter table topics     replica identity full;
alter table advisories replica identity full;
