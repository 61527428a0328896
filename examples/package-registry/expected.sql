-- What the index must hold, stated without the product: one row a document.
create view expected_packages as
with recursive filed (release_id, topic_id) as (
    select release_id, topic_id from release_topics
    union
    select release_id, parent_id from filed join topics on id = topic_id where parent_id is not null
), current as (
    select distinct on (package_id) * from releases
    where not withdrawn and id in (select release_id from archives)
    order by package_id, preview, major desc, minor desc, id
)
-- An aggregate over no rows is null, so stripping nulls drops the empty lists too.
select p.slug as id,
       jsonb_strip_nulls(jsonb_build_object(
           'name', p.name,
           'version', format('%s.%s', c.major, c.minor),
           'summary', c.summary, 'homepage', c.homepage, 'keywords', nullif(c.keywords, '{}'), 'published_at', c.published_at,
           'readme', readmes.body,
           'downloads', downloads.total,
           'platforms', (select jsonb_agg(distinct platform order by platform) from archives where release_id = c.id),
           'topics', (select jsonb_agg(distinct title order by title) from filed join topics on id = topic_id where release_id = c.id),
           'versions', (select jsonb_agg(format('%s.%s', major, minor) order by major desc, minor desc, id)
                        from releases where package_id = p.id and not withdrawn),
           'advisories', (select jsonb_agg(jsonb_build_object('code', code, 'fixed_in', fixed_in) order by id)
                          from advisories where slugs @> array[p.slug])
       )) as document,
       null::text as routing
from packages p
join current c on c.package_id = p.id
left join readmes on readmes.release_id = c.id
left join downloads on downloads.lower_name = lower(p.name)
where not p.frozen;
