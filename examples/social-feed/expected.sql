-- What each index must hold, stated without the product: one row a document.
create view expected_touched_posts as
with touches (post_id, member_id) as (
    select id, author_id from posts
    union select repost_of, author_id from posts where removed_at is null
    union select post_id, member_id from likes
    union select post_id, member_id from mentions where not withdrawn
    union select post_id, member_id from ballots join polls on polls.id = poll_id
), readers as (
    select post_id, jsonb_agg(member_id order by member_id) as ids
    from touches join members on members.id = member_id where server is null group by post_id
), lines (post_id, part, place, line) as (
    select id, 1, 1, warning from posts
    union all select id, 2, 1, body from posts
    union all select post_id, 3, place, choice from polls, unnest(choices) with ordinality c (choice, place)
    union all select p.id, 4, place, alt_text from posts p, unnest(upload_ids) with ordinality u (id, place) join uploads using (id)
), texts as (
    select post_id, coalesce(string_agg(line, E'\n' order by part, place), '') as text from lines group by post_id
)
select p.id::text as id,
       jsonb_build_object('id', p.id, 'author_id', p.author_id, 'written_at', p.written_at, 'text', texts.text, 'readers', readers.ids) as document,
       null::text as routing
from posts p
join readers on readers.post_id = p.id
join texts on texts.post_id = p.id
where p.repost_of is null and p.removed_at is null;

create view expected_public_posts as
with traits (post_id, trait) as (
    select p.id, u.kind from posts p join uploads u on u.id = any (p.upload_ids)
    union select post_id, 'poll' from polls
    union select id, 'warning' from posts where warning is not null
)
select p.id::text as id,
       jsonb_build_object(
           'id', p.id, 'author_id', p.author_id, 'body', p.body, 'written_at', p.written_at,
           'local', m.server is null,
           'has', array(select trait from traits where post_id = p.id order by trait),
           'hashtags', array(select name from hashtags h join post_hashtags on hashtag_id = h.id where post_id = p.id order by h.id)
       ) as document,
       null::text as routing
from posts p
join members m on m.id = p.author_id
where m.open_to_search and p.audience = 'everyone' and p.repost_of is null and p.removed_at is null;

create view expected_profiles as
select m.id::text as id,
       jsonb_build_object(
           'id', m.id,
           'automated', m.automated,
           'address', m.handle || coalesce('@' || m.server, ''),
           'about', case when m.in_directory then m.bio end,
           'proven', m.links @> '[{"proven": true}]',
           'followers', coalesce(c.followers, 0),
           'active_at', coalesce(c.last_posted_at, m.joined_at)
       ) as document,
       null::text as routing
from members m
left join counters c on c.member_id = m.id
where not m.banned and (m.server is not null or m.id in (select member_id from logins where confirmed));

create view expected_hashtags as
select h.id::text as id,
       jsonb_build_object('name', h.name, 'authors', count(distinct p.author_id), 'used_at', coalesce(max(p.written_at), h.created_at)) as document,
       null::text as routing
from hashtags h
left join post_hashtags ph on ph.hashtag_id = h.id
left join posts p on p.id = ph.post_id and p.audience = 'everyone' and p.removed_at is null
where not h.blocked
group by h.id;
