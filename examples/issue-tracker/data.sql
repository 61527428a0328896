-- The same rows on every run: 300 tickets in 12 projects, under 14 teams three deep. One ticket in 25 has no project.
insert into teams    select id, case when id > 2 then (id - 1) / 2 end, id = 6 from generate_series(1, 14) id;
insert into projects select id, 2 + id, (array['public', 'staff', 'team'])[1 + id % 3] from generate_series(1, 12) id;
insert into accounts select id, 'account' || id, id = 30 from generate_series(1, 30) id;
insert into sprints  select id, 'sprint ' || id, case when id < 6 then date '2025-01-01' + id * 14 end from generate_series(1, 6) id;
insert into labels   select id, 'label ' || id from generate_series(1, 10) id;

insert into tickets
select id, case when id % 25 > 0 then 1 + id % 12 end, nullif(id % 7, 0), 1 + id * 7 % 30,
       array(select 1 + (id + n * 11) % 30 from generate_series(1, id % 3) n order by n),
       'ticket ' || id || ' w' || id * 7919 % 53,
       timestamptz '2025-01-01 00:00+00' + id * interval '7 hours',
       case when id % 4 = 0 then timestamptz '2025-05-01 00:00+00' + id * interval '1 hour' end
from generate_series(1, 300) id;

insert into labelings
select id * 10 + n, case when n = 3 then 'review' else 'ticket' end, id, 1 + (id + n * 3) % 10
from tickets, generate_series(1, id % 4) n;
insert into comments
select id * 10 + n, id, case when n = 2 then reporter_id else 1 + (id + n) % 30 end, 'comment ' || n || ' on ticket ' || id
from tickets, generate_series(1, id % 5) n;
insert into thanks select id, n from comments, generate_series(1, (id % 3)::integer) n;
insert into commits
select md5(n::text), case when n % 10 = 0 then '{}' when n % 10 = 1 then '{"fixes": "the build"}' else jsonb_build_object('fixes', (n * 4 % 200)::text) end
from generate_series(1, 80) n;

insert into questions values (1, 'browser'), (2, 'severity');
insert into answers select id, 1, 'browser ' || (id + n) % 4 from tickets, generate_series(1, id % 3) n;
insert into answers select id, 2, (array['low', 'high'])[1 + id / 5 % 2] from tickets where id % 5 = 0;

analyze;
