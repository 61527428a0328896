-- What the index must hold, stated without the product: one row a document.
create view expected_tickets as
with recursive tree as (
    select id, id as top, id || '/' as path, archived from teams where parent_id is null
    union all
    select t.id, tree.top, tree.path || t.id || '/', tree.archived or t.archived from teams t join tree on tree.id = t.parent_id
), asked as (
    select ticket_id, jsonb_object_agg('custom_' || slug, choices) as members
    from (select ticket_id, question_id, array_agg(choice order by choice) as choices from answers group by 1, 2) a
    join questions on questions.id = question_id
    group by ticket_id
)
select 'ticket_' || t.id as id,
       jsonb_build_object(
           'id', t.id, 'project_id', t.project_id, 'title', t.title, 'opened_at', t.opened_at,
           'open', t.closed_at is null,
           'quarantined', r.banned,
           'access', p.access, 'top_team_id', tree.top, 'team_path', tree.path, 'archived', tree.archived,
           'sprint_title', s.title, 'sprint_ends_on', s.ends_on,
           'assignees', array(select jsonb_build_object('id', id, 'login', login) from accounts where t.assignee_ids @> array[id] order by id),
           'labels', array(select l.name from labelings x join labels l on l.id = x.label_id
                           where (x.subject_type, x.subject_id) = ('ticket', t.id) order by l.id),
           'fixed_by', array(select sha from commits where trailers ->> 'fixes' = t.id::text order by sha),
           'replies', (select count(*) from comments where ticket_id = t.id and author_id <> t.reporter_id),
           'thanks', (select count(*) from thanks join comments c on c.id = comment_id where c.ticket_id = t.id),
           'best_comments', array(select c.body from comments c left join thanks on comment_id = c.id where c.ticket_id = t.id
                                  group by c.id order by count(account_id) desc, c.id limit 2)
       ) || coalesce(asked.members, '{}') as document,
       'project_' || t.project_id as routing
from tickets t
join accounts r on r.id = t.reporter_id
left join projects p on p.id = t.project_id
left join tree on tree.id = p.team_id
left join sprints s on s.id = t.sprint_id
left join asked on asked.ticket_id = t.id;
