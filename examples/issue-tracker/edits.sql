-- One step a line, to be run in order. Each changes some document.
insert into tickets values (400, null, null, 1, '{}', 'search is slow', '2025-07-01 12:00+00', null);
update tickets set project_id = 1, sprint_id = 2, assignee_ids = '{5,2}' where id = 400; insert into labelings values (9001, 'ticket', 400, 1);
insert into comments values (9001, 400, 1, 'any news?'), (9002, 400, 2, 'looking'), (9003, 400, 5, 'found it');
insert into thanks values (9003, 1), (9003, 2);
update tickets set reporter_id = 3 where id = 400;
insert into commits values (md5('fix'), '{"fixes": "400"}'); update commits set trailers = '{"fixes": "9"}' where sha = md5('2');
update tickets set project_id = 3 where project_id = 2;
update teams set parent_id = 2 where id = 3;
update teams set archived = true where id = 4; update projects set team_id = 1, access = 'public' where id = 5;
update accounts set banned = true, login = 'removed2' where id = 2;
update labels set name = 'regression' where id = 1; delete from labels where id = 2;
update sprints set ends_on = '2025-08-01' where id = 6; delete from sprints where id = 1;
insert into questions values (3, 'region'); insert into answers values (400, 3, 'north'), (400, 3, 'east'); update questions set slug = 'impact' where id = 2;
update comments set ticket_id = 400 where ticket_id = 14; update tickets set closed_at = '2025-07-02 00:00+00' where id = 14;
delete from tickets where project_id = 4 or id = 25; delete from projects where id = 4;
