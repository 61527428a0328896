-- Tickets in projects, which belong to a tree of teams.
create table teams (
    id        integer primary key,
    parent_id integer references teams,
    archived  boolean not null default false  -- archives everything below it too
);
create table projects (
    id      integer primary key,
    team_id integer not null references teams,
    access  text not null
);
create table accounts (id integer primary key, login text not null, banned boolean not null default false);
create table sprints  (id integer primary key, title text not null, ends_on date);
create table labels   (id integer primary key, name text not null);

create table tickets (
    id           bigint primary key,
    project_id   integer references projects,  -- null until the ticket is triaged
    sprint_id    integer references sprints on delete set null,
    reporter_id  integer not null references accounts,
    assignee_ids integer[] not null default '{}',
    title        text not null,
    opened_at    timestamptz not null,
    closed_at    timestamptz
);
create table labelings (  -- of tickets and of other things, so subject_id has no foreign key
    id           bigint primary key,
    subject_type text not null,
    subject_id   bigint not null,
    label_id     integer not null references labels on delete cascade
);
create table comments (
    id        bigint primary key,
    ticket_id bigint not null references tickets on delete cascade,
    author_id integer not null references accounts,
    body      text not null
);
create table thanks (
    comment_id bigint references comments on delete cascade,
    account_id integer references accounts,
    primary key (comment_id, account_id)
);
create table commits (
    sha      text primary key,
    trailers jsonb not null  -- {"fixes": "17"}
);

-- Administrators add questions at run time. A ticket may give several answers to one.
create table questions (id integer primary key, slug text not null unique);
create table answers (
    ticket_id   bigint references tickets on delete cascade,
    question_id integer references questions on delete cascade,
    choice      text,
    primary key (ticket_id, question_id, choice)
);

create index on teams (parent_id);
create index on projects (team_id);
create index on tickets (project_id);
create index on tickets (sprint_id);
create index on tickets (reporter_id);
create index on tickets using gin (assignee_ids);
create index on tickets ((id::text));
create index on labelings (subject_id);
create index on labelings (label_id);
create index on comments (ticket_id);
create index on commits ((trailers ->> 'fixes'));
create index on answers (question_id);

-- A change must carry the old route, and the old value of a join column outside the primary key.
alter table tickets   replica identity full;
alter table teams     replica identity full;
alter table labelings replica identity full;
alter table comments  replica identity full;
alter table commits   replica identity full;
