-- One step a line, to be run in order. Each changes some document.
insert into releases values (9001, 1, 3, 0, false, false, 'a rewrite', null, '{fast}', '2025-07-01 12:00+00');
insert into archives values (90011, 9001, 'source');
insert into readmes values (9001, 'start here'); insert into release_topics values (9001, 13), (9001, 14);
insert into releases values (9002, 1, 4, 0, true, false, null, null, '{}', '2025-07-02 12:00+00'); insert into archives values (90021, 9002, 'linux');
update releases set withdrawn = true where package_id = 1 and not preview;
insert into packages values (300, 'Fresh_Package', 'fresh-package', false); insert into releases values (9003, 300, 0, 1, true, false, null, null, '{}', '2025-07-03 12:00+00'); insert into archives values (90031, 9003, 'source');
update downloads set total = total + 100 where total < 1000; insert into downloads values ('fresh_package', 1);
insert into advisories values (100, 'advisory-100', '{fresh-package,package-2}', null);
update advisories set slugs = '{package-2,package-4}', fixed_in = '1.9' where id = 100;
update packages set name = 'Renamed_Package', slug = 'renamed-package' where id = 2;
update topics set title = 'networking' where id = 1; update topics set parent_id = 3 where id = 4;
delete from archives where release_id = 9003;
update packages set frozen = not frozen where id in (3, 4);
delete from packages where id between 10 and 15;
