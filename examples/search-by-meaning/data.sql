insert into brands values (1, 'North'), (2, 'South');

insert into products values
    (1, 1, 'Model 1', 'Folding umbrella with a waterproof canopy', 19.90),
    (2, 1, 'Model 2', 'Stainless steel frying pan', 34.00),
    (3, 2, 'Model 3', 'Wireless headphones with noise cancelling', 89.00),
    (4, 2, 'Model 4', 'Hooded poncho for wet weather', 24.50),
    (5, 2, 'Model 5', 'Cordless drill with two batteries', 59.00),
    (6, 1, 'Model 6', 'Wooden chess set', 45.00);
