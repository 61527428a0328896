-- Gives one old_rows::TableHistory for each table in $1, in order. It takes no lock on the tables.
--
-- `oldest` is the age of the oldest transaction among a table's events. A row of the catalog whose
-- age lies between 0 and `oldest` was written by that transaction or by a later one.
select json_build_object(
    'may_hide_nulls',
        -- A column was altered, or only its domain says NOT NULL.
        exists (
            select from pg_attribute
            where attrelid = relation and attname = any(columns)
                and (age(xmin) between 0 and oldest
                    or (not attnotnull and (select typnotnull from pg_type where oid = atttypid))))
        -- A column has a NOT NULL that is not validated.
        or exists (
            select from pg_constraint
            join pg_attribute on attrelid = conrelid and attnum = conkey[1]
            where conrelid = relation and contype = 'n' and not convalidated
                and attname = any(columns)),
    'has_full_identity', leaves.has_full_identity,
    'was_altered', leaves.was_altered,
    'primary_key', array(
        select attname from pg_index
        join pg_attribute on attrelid = indrelid and attnum = any(indkey[:indnkeyatts - 1])
        where indrelid = relation and indisprimary),
    'defaults', array(
        select attname from pg_attribute
        where attrelid = relation and attnotnull and atthasdef and attname = any(columns)))
from rows from (jsonb_to_recordset($1) as (name text, columns name[], transactions xid[]))
    with ordinality given (name, columns, transactions, position)
cross join lateral (
    select to_regclass(name)::oid as relation,
        (select max(age(id)) from unnest(transactions) id) as oldest) found
-- The leaves are the tables that hold the rows: the table itself, or its partitions.
cross join lateral (
    with recursive parts (oid) as (
        select relation
        union all
        select inhrelid from parts join pg_inherits on inhparent = parts.oid)
    select coalesce(bool_and(relreplident = 'f'), false) as has_full_identity,
        coalesce(bool_or(age(c.xmin) between 0 and oldest), false) as was_altered
    from parts cross join lateral (select xmin, * from pg_class where oid = parts.oid offset 0) c
    where relkind = 'r') leaves
order by position
