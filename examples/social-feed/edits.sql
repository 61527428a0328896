-- One step a line, to be run in order. Each changes some document.
insert into uploads values (5001, 'image', 'a harbour'); insert into posts values (500, 3, null, 'everyone', null, 'from afar', '{5001}', '2025-07-01 12:00+00', null); insert into post_hashtags values (500, 38);
insert into likes values (500, 1);
insert into posts values (501, 2, 500, 'everyone', null, null, '{}', '2025-07-01 13:00+00', null);
update uploads set kind = 'video', alt_text = 'a harbour at night' where id = 5001;
update posts set upload_ids = '{161,162}', warning = 'edited' where id = 16;
delete from likes where post_id = 500; update posts set removed_at = '2025-07-02 00:00+00' where id = 501;
insert into polls values (100, 500, '{tea,coffee}'); insert into ballots values (100, 4, 1);
update mentions set withdrawn = true where post_id < 100;
update members set open_to_search = false, in_directory = false where id = 8;
update members set server = 'server9.example' where id = 4; delete from logins where member_id = 4;
update logins set confirmed = true where member_id = 13;
insert into counters values (6, 1, '2025-07-03 00:00+00'); update counters set followers = followers + 1 where member_id = 1;
update hashtags set name = 'Topic2' where id = 2; update hashtags set blocked = true where id = 3;
update members set banned = true where id = 2; update posts set removed_at = '2025-07-04 00:00+00' where author_id = 2;
delete from posts where id between 20 and 30;
