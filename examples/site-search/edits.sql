-- One edit a line. After each, the index must equal expected_everything.
-- A company's name is in its contacts, and in their deals.
update companies set name = 'renamed' where id = 2;
update contacts set company_id = 5 where id = 2;
delete from companies where id = 3;
-- A deal shows its notes, and leaves the index when it is lost.
insert into notes values (1, 4, 'called back');
update notes set deal_id = 6 where id = 1;
update deals set stage = 'lost' where id = 3;
update deals set stage = 'open', contact_id = 9 where id = 2;
delete from contacts where id = 8;
-- An article is in the index from publish_at until retire_at. No write is needed when those times come.
update articles set publish_at = now() where id = 5;
update articles set publish_at = now() + interval '7 days' where id = 2;
update articles set retire_at = now() where id = 3;
