-- The same rows on every run: 120 members, a third of them on other servers, with 400 posts and 60 reposts.
insert into members
select id, 'account' || id,
       case when id % 3 = 0 then 'server' || id % 4 || '.example' end,
       case when id % 5 > 0 then 'about account ' || id end,
       case when id % 4 = 0 then jsonb_build_array(jsonb_build_object('url', 'https://site.example/' || id, 'proven', id % 8 = 0))
            else '[]' end,
       id % 10 = 0, id % 7 > 0, id % 11 > 0, id % 40 = 0,
       timestamptz '2024-01-01 00:00+00' + id * interval '24 hours'
from generate_series(1, 120) id;
insert into logins   select 1000 + id, id, id % 13 > 0 from members where server is null;
insert into counters select id, id * 37 % 500, case when id % 4 > 0 then joined_at + interval '1000 hours' end from members where id % 6 > 0;

insert into uploads
select post * 10 + n, (array['image', 'video', 'audio'])[1 + (post + n) % 3], case when (post + n) % 5 > 0 then 'upload ' || n || ' of post ' || post end
from generate_series(4, 400, 4) post, generate_series(1, 2) n;
insert into posts
select id, 1 + id * 7 % 120, null,
       (array['everyone', 'everyone', 'everyone', 'followers', 'mentioned'])[1 + id % 5],
       case when id % 9 = 0 then 'warning ' || id end,
       'post ' || id || ' w' || id * 7919 % 53,
       case id % 8 when 0 then array[id * 10 + 2, id * 10 + 1] when 4 then array[id * 10 + 1] else '{}' end,
       timestamptz '2025-01-01 00:00+00' + id * interval '5 hours',
       case when id % 47 = 0 then timestamptz '2025-06-01 00:00+00' end
from generate_series(1, 400) id;
insert into posts (id, author_id, repost_of, audience, written_at, removed_at)
select 400 + n, 1 + n * 11 % 120, n * 5, 'everyone', timestamptz '2025-05-01 00:00+00' + n * interval '1 hour',
       case when n % 10 = 0 then timestamptz '2025-06-01 00:00+00' end
from generate_series(1, 60) n;

insert into polls    select n, n * 13, array['choice a' || n, 'choice b' || n] from generate_series(1, 30) n;
insert into ballots  select id, 1 + (id * 5 + n * 17) % 120, n % 2 from polls, generate_series(1, id % 4) n;
insert into likes    select post, 1 + (post + n * 31) % 120 from generate_series(1, 400) post, generate_series(1, post % 4) n;
insert into mentions select post, 1 + post * 5 % 119, post % 21 = 0 from generate_series(7, 400, 7) post;

insert into hashtags      select id, 'topic' || id, id % 15 = 0, timestamptz '2024-06-01 00:00+00' + id * interval '1 hour' from generate_series(1, 40) id;
insert into post_hashtags select post, 1 + (post + n * 11) % 35 from generate_series(1, 400) post, generate_series(1, post % 3) n;

analyze;
