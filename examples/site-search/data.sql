-- The same rows on every run: 60 contacts at 10 companies, 90 deals and 40 articles.
insert into companies select id, 'company ' || id from generate_series(1, 10) id;

insert into contacts
select id, nullif(id % 11, 0), 'contact ' || id, 'contact' || id || '@example.com'
from generate_series(1, 60) id;

insert into deals
select id, 1 + id % 60, 'deal ' || id, (array['open', 'won', 'lost'])[1 + id % 3]
from generate_series(1, 90) id;

insert into notes
select id * 10 + n, id, 'note ' || n || ' on deal ' || id from deals, generate_series(1, id % 4) n;

-- One article in five is a draft, one in five is scheduled, and one in eight has been retired.
insert into articles
select id, 'article ' || id, 'how to do thing ' || id,
       case id % 5 when 0 then null when 1 then timestamptz '2999-01-01' else timestamptz '2025-01-01' end,
       case when id % 8 = 0 then timestamptz '2025-06-01' end
from generate_series(1, 40) id;
