-- One server of a federated network. It holds its own members' posts, and copies of posts from other servers.
create table members (
    id             bigint primary key,
    handle         text not null,
    server         text,                            -- null for this server's own members
    bio            text,
    links          jsonb not null default '[]',     -- [{"url": ..., "proven": true}]
    automated      boolean not null default false,
    in_directory   boolean not null default true,   -- strangers may search the bio
    open_to_search boolean not null default true,   -- strangers may search the public posts
    banned         boolean not null default false,
    joined_at      timestamptz not null
);
create table logins (  -- only this server's members have one
    id        bigint primary key,
    member_id bigint not null unique references members on delete cascade,
    confirmed boolean not null
);
create table counters (  -- made on a member's first activity
    member_id      bigint primary key references members on delete cascade,
    followers      integer not null,
    last_posted_at timestamptz
);

create table uploads (id bigint primary key, kind text not null, alt_text text);
create table posts (
    id         bigint primary key,
    author_id  bigint not null references members,
    repost_of  bigint references posts on delete cascade,
    audience   text not null,                   -- 'everyone', 'followers' or 'mentioned'
    warning    text,
    body       text,
    upload_ids bigint[] not null default '{}',  -- in the order that the author chose
    written_at timestamptz not null,
    removed_at timestamptz
);
create table polls (
    id      bigint primary key,
    post_id bigint not null unique references posts on delete cascade,
    choices text[] not null
);
create table ballots (
    poll_id   bigint references polls on delete cascade,
    member_id bigint references members,
    choice    integer not null,
    primary key (poll_id, member_id)
);
create table likes (
    post_id   bigint references posts on delete cascade,
    member_id bigint references members,
    primary key (post_id, member_id)
);
create table mentions (
    post_id   bigint references posts on delete cascade,
    member_id bigint references members,
    withdrawn boolean not null default false,  -- edited out of the post
    primary key (post_id, member_id)
);

create table hashtags (
    id         bigint primary key,
    name       text not null unique,
    blocked    boolean not null default false,
    created_at timestamptz not null
);
create table post_hashtags (
    post_id    bigint references posts on delete cascade,
    hashtag_id bigint references hashtags on delete cascade,
    primary key (post_id, hashtag_id)
);

create index on posts (author_id);
create index on posts (repost_of);
create index on posts using gin (upload_ids);
create index on ballots (member_id);
create index on likes (member_id);
create index on mentions (member_id);
create index on post_hashtags (hashtag_id);

-- These join by a column outside the primary key, so a change must carry that column's old value.
alter table logins replica identity full;
alter table posts  replica identity full;
alter table polls  replica identity full;
