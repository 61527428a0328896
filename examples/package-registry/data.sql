-- The same rows on every run: 250 packages with up to 4 releases each. Some have none that can be installed.
insert into packages select id, 'Package_' || id, 'package-' || id, id % 60 = 0 from generate_series(1, 250) id;
insert into releases
select id * 10 + n, id, 1 + n / 4, 7 + n, (id + n) % 4 = 0, (id + n) % 11 = 0,
       case when id % 6 > 0 then 'release ' || n || ' of package ' || id end,
       case when id % 3 = 0 then 'https://site.example/' || id end,
       array(select 'w' || (id * 7 + k) % 23 from generate_series(1, id % 3) k order by k),
       timestamptz '2024-01-01 00:00+00' + (id + n * 50) * interval '24 hours'
from packages, generate_series(1, id % 5) n;
insert into readmes select id, 'how to use release ' || id from releases where id % 7 > 0;
insert into archives
select id * 10 + n, id, (array['source', 'linux', 'linux'])[n]
from releases, generate_series(1, 1 + id % 3) n where id % 13 > 0;

insert into topics select id, case when id > 3 then (id - 1) / 3 end, 'topic ' || id from generate_series(1, 39) id;
insert into release_topics select id, 1 + (id + n * 5) % 39 from releases, generate_series(1, package_id % 4) n;

insert into advisories
select id, 'advisory-' || id, array['package-' || id * 7, 'package-' || id * 3], case when id % 2 = 0 then '2.11' end
from generate_series(1, 20) id;
insert into downloads select lower(name), id * 7919 % 10007 from packages where id % 8 > 0;

analyze;
