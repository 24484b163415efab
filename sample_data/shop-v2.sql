-- The roastery's next schema, with one change of each kind. Run it on a copy of shop.sqlite.
PRAGMA foreign_keys = OFF;
BEGIN;
DROP VIEW order_total;

-- A new column, and a renamed one.
ALTER TABLE customer ADD newsletter BOOLEAN;
UPDATE customer SET newsletter = id % 3 = 0;
ALTER TABLE customer RENAME kind TO business_kind;

-- A renamed table, which also loses a column.
ALTER TABLE supplier RENAME TO vendor;
ALTER TABLE vendor DROP certification;

-- A new key: categories go by a code.
CREATE TABLE new_category (code VARCHAR(3) PRIMARY KEY, name VARCHAR(40) NOT NULL UNIQUE, description TEXT);
INSERT INTO new_category SELECT upper(substr(name, 1, 3)), name, description FROM category;

-- The foreign key that goes with it, and a name in another letter case.
CREATE TABLE new_product (
    id INTEGER PRIMARY KEY,
    SKU VARCHAR(12) NOT NULL UNIQUE,
    name VARCHAR(80) NOT NULL,
    unit_price DECIMAL(8,2) NOT NULL,
    category_code VARCHAR(3) NOT NULL REFERENCES category (code),
    supplier_id INTEGER REFERENCES vendor (id),
    roast VARCHAR(10),
    discontinued BOOLEAN NOT NULL
);
INSERT INTO new_product
SELECT p.id, sku, p.name, unit_price, upper(substr(c.name, 1, 3)), supplier_id, roast, discontinued
FROM product p JOIN category c ON c.id = p.category_id;

-- A date becomes a timestamp, and a dropped table takes its foreign key along.
CREATE TABLE new_orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customer (id),
    ordered_on TIMESTAMP NOT NULL,
    shipped_at TIMESTAMP,
    status VARCHAR(10) NOT NULL CHECK (status IN ('open', 'shipped', 'cancelled'))
);
INSERT INTO new_orders SELECT id, customer_id, ordered_on || ' 09:00:00', shipped_at, status FROM orders;
DROP TABLE employee;

-- An integer becomes a decimal: coffee is now sold by the half kilo too.
CREATE TABLE new_order_line (
    order_id INTEGER NOT NULL REFERENCES orders (id),
    line_number INTEGER NOT NULL,
    product_id INTEGER NOT NULL REFERENCES product (id),
    quantity DECIMAL(6,1) NOT NULL,
    unit_price DECIMAL(8,2) NOT NULL,
    PRIMARY KEY (order_id, line_number)
);
INSERT INTO new_order_line SELECT * FROM order_line;
UPDATE new_order_line SET quantity = quantity + 0.5 WHERE order_id = (SELECT max(order_id) FROM order_line);

DROP TABLE category;
DROP TABLE product;
DROP TABLE orders;
DROP TABLE order_line;
ALTER TABLE new_category RENAME TO category;
ALTER TABLE new_product RENAME TO product;
ALTER TABLE new_orders RENAME TO orders;
ALTER TABLE new_order_line RENAME TO order_line;

-- A new table.
CREATE TABLE subscription (
    customer_id INTEGER NOT NULL REFERENCES customer (id),
    product_id INTEGER NOT NULL REFERENCES product (id),
    weeks_apart INTEGER NOT NULL,
    PRIMARY KEY (customer_id, product_id)
);
INSERT INTO subscription VALUES (1, 1, 2), (3, 5, 4), (3, 2, 1), (8, 1, 2);

COMMIT;
VACUUM;
