"""Business questions on two public databases, as one would write them for a model with no edits, beside SQL."""

from decimal import Decimal

from tests.support.graphs import load_sakila, shared_data
from tests.support.servers import sqlite_database

SAKILA = [
    (
        'SELECT (COUNT(*) AS ?n) { ?f :Film.language/rdfs:label "English" }',
        "SELECT count(*) FROM film JOIN language USING (language_id) WHERE name = 'English'",
    ),
    (
        'SELECT (COUNT(*) AS ?n) { ?f :Film.specialFeatures "Trailers" }',
        "SELECT count(*) FROM film WHERE 'Trailers' = ANY (special_features)",
    ),
    (
        'SELECT ?name { ?f rdfs:label "ACADEMY DINOSAUR" ; :Film.actor/rdfs:label ?name }',
        "SELECT first_name || ' ' || last_name FROM actor JOIN film_actor USING (actor_id) WHERE film_id = 1",
    ),
    (
        'SELECT ?title { ?a a :Actor ; rdfs:label "PENELOPE GUINESS" ; :Actor.film/rdfs:label ?title }',
        "SELECT title FROM film JOIN film_actor USING (film_id) WHERE actor_id = 1",
    ),
    (
        "SELECT ?c (COUNT(*) AS ?n) { ?f :Film.category/rdfs:label ?c } GROUP BY ?c",
        "SELECT name, count(*) FROM category JOIN film_category USING (category_id) GROUP BY 1",
    ),
    (
        "SELECT ?c (SUM(?paid) AS ?sum) { ?p :Payment.amount ?paid ; :Payment.rental/:Rental.inventory/:Inventory.film/:Film.category/rdfs:label ?c } GROUP BY ?c",
        "SELECT category, total_sales FROM sales_by_film_category",
    ),
    (
        "SELECT ?name (SUM(?paid) AS ?sum) { ?p :Payment.amount ?paid ; :Payment.customer/rdfs:label ?name } GROUP BY ?name ORDER BY DESC(?sum) ?name LIMIT 5",
        "SELECT first_name || ' ' || last_name, sum(amount) FROM payment JOIN customer USING (customer_id) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5",
    ),
    (
        "SELECT ?country (COUNT(*) AS ?n) { ?c :Customer.address/:Address.city/:City.country/rdfs:label ?country } GROUP BY ?country",
        "SELECT country, count(*) FROM customer_list GROUP BY 1",
    ),
    (
        "SELECT ?rating (AVG(?minutes) AS ?mean) { ?f :Film.rating ?rating ; :Film.length ?minutes } GROUP BY ?rating",
        "SELECT rating::text, avg(length) FROM film GROUP BY 1",
    ),
    (
        "SELECT (COUNT(*) AS ?n) { ?r a :Rental FILTER NOT EXISTS { ?r :Rental.returnDate [] } }",
        "SELECT count(*) FROM rental WHERE return_date IS NULL",
    ),
    (
        "SELECT ?title { ?f a :Film ; rdfs:label ?title FILTER NOT EXISTS { ?f :Film.actor [] } }",
        "SELECT title FROM film WHERE film_id NOT IN (SELECT film_id FROM film_actor)",
    ),
    (
        "SELECT ?title { ?f a :Film ; rdfs:label ?title MINUS { [] :Inventory.film ?f } }",
        "SELECT title FROM film WHERE film_id NOT IN (SELECT film_id FROM inventory)",
    ),
    (
        "SELECT ?feature (COUNT(*) AS ?n) { ?f :Film.specialFeatures ?feature } GROUP BY ?feature",
        "SELECT unnest(special_features), count(*) FROM film GROUP BY 1",
    ),
    (
        'SELECT (COUNT(*) AS ?n) { ?f :Film.specialFeatures "Trailers", "Deleted Scenes" ; :Film.rating "PG" }',
        """SELECT count(*) FROM film WHERE special_features @> '{Trailers,"Deleted Scenes"}' AND rating = 'PG'""",
    ),
    (
        'SELECT (COUNT(DISTINCT ?other) AS ?n) { ?a rdfs:label "PENELOPE GUINESS" ; :Actor.film/:Film.actor ?other FILTER (?other != ?a) }',
        "SELECT count(DISTINCT b.actor_id) FROM film_actor a JOIN film_actor b USING (film_id) WHERE a.actor_id = 1 AND b.actor_id <> 1",
    ),
    (
        "SELECT ?name (COUNT(*) AS ?n) { ?a rdfs:label ?name ; :Actor.film [] } GROUP BY ?a ?name HAVING (COUNT(*) >= 38)",
        "SELECT first_name || ' ' || last_name, count(*) FROM actor JOIN film_actor USING (actor_id) GROUP BY actor_id HAVING count(*) >= 38",
    ),
    (
        "SELECT ?month (SUM(?paid) AS ?sum) { ?p :Payment.amount ?paid ; :Payment.paymentDate ?at } GROUP BY (MONTH(?at) AS ?month)",
        "SELECT extract(month FROM payment_date)::int, sum(amount) FROM payment GROUP BY 1",
    ),
    (
        "SELECT ?name (COUNT(*) AS ?n) { ?r :Rental.staff/rdfs:label ?name } GROUP BY ?name",
        "SELECT first_name || ' ' || last_name, count(*) FROM rental JOIN staff USING (staff_id) GROUP BY 1",
    ),
    (
        'SELECT (COUNT(*) AS ?n) { ?r :Rental.rentalDate ?out ; :Rental.returnDate ?back FILTER (?back - ?out > "P7D"^^xsd:dayTimeDuration) }',
        "SELECT count(*) FROM rental WHERE return_date - rental_date > '7 days'",
    ),
    (
        'SELECT DISTINCT ?name { ?r :Rental.inventory/:Inventory.film/:Film.category/rdfs:label "Horror" ; :Rental.customer [ rdfs:label ?name ; :Customer.address/:Address.city/:City.country/rdfs:label "Canada" ] }',
        "SELECT DISTINCT c.name FROM customer_list c JOIN rental ON customer_id = c.id JOIN inventory USING (inventory_id) JOIN film_category USING (film_id) JOIN category k USING (category_id) WHERE country = 'Canada' AND k.name = 'Horror'",
    ),
]
SOLD = "?l :InvoiceLine.unitPrice ?price ; :InvoiceLine.quantity ?quantity"
SALES = "sum(l.UnitPrice * Quantity) FROM InvoiceLine l JOIN Track t USING (TrackId)"
CHINOOK = [
    (
        'SELECT ?title { ?a :Album.artist/rdfs:label "AC/DC" ; rdfs:label ?title }',
        "SELECT Title FROM Album JOIN Artist USING (ArtistId) WHERE Name = 'AC/DC'",
    ),
    (
        'SELECT ?name { ?p a :Playlist ; rdfs:label "Grunge" ; :Playlist.track/rdfs:label ?name }',
        "SELECT t.Name FROM Track t JOIN PlaylistTrack USING (TrackId) JOIN Playlist p USING (PlaylistId) WHERE p.Name = 'Grunge'",
    ),
    (
        'SELECT ?list { ?t rdfs:label "Enter Sandman" ; :Track.playlist/rdfs:label ?list }',
        "SELECT p.Name FROM Track t JOIN PlaylistTrack USING (TrackId) JOIN Playlist p USING (PlaylistId) WHERE t.Name = 'Enter Sandman'",
    ),
    (
        "SELECT ?list { ?p a :Playlist ; rdfs:label ?list FILTER NOT EXISTS { ?p :Playlist.track [] } }",
        "SELECT Name FROM Playlist WHERE PlaylistId NOT IN (SELECT PlaylistId FROM PlaylistTrack)",
    ),
    (
        "SELECT ?list (SUM(?ms) AS ?length) { ?p rdfs:label ?list ; :Playlist.track/:Track.milliseconds ?ms } GROUP BY ?p ?list",
        "SELECT p.Name, sum(Milliseconds) FROM Track JOIN PlaylistTrack USING (TrackId) JOIN Playlist p USING (PlaylistId) GROUP BY PlaylistId",
    ),
    (
        "SELECT ?genre (COUNT(*) AS ?n) { ?t :Track.genre/rdfs:label ?genre } GROUP BY ?genre",
        "SELECT g.Name, count(*) FROM Track JOIN Genre g USING (GenreId) GROUP BY 1",
    ),
    (
        f"SELECT ?genre (SUM(?price * ?quantity) AS ?sum) {{ {SOLD} ; :InvoiceLine.track/:Track.genre/rdfs:label ?genre }} GROUP BY ?genre",
        f"SELECT g.Name, {SALES} JOIN Genre g USING (GenreId) GROUP BY 1",
    ),
    (
        f"SELECT ?artist (SUM(?price * ?quantity) AS ?sum) {{ {SOLD} ; :InvoiceLine.track/:Track.album/:Album.artist/rdfs:label ?artist }} GROUP BY ?artist ORDER BY DESC(?sum) LIMIT 3",
        f"SELECT a.Name, {SALES} JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) GROUP BY 1 ORDER BY 2 DESC LIMIT 3",
    ),
    (
        "SELECT ?country (SUM(?total) AS ?sum) { ?i :Invoice.billingCountry ?country ; :Invoice.total ?total } GROUP BY ?country",
        "SELECT BillingCountry, sum(Total) FROM Invoice GROUP BY 1",
    ),
    (
        "SELECT ?year (COUNT(*) AS ?n) { ?i :Invoice.invoiceDate ?at } GROUP BY (YEAR(?at) AS ?year)",
        "SELECT strftime('%Y', InvoiceDate) + 0, count(*) FROM Invoice GROUP BY 1",
    ),
    (
        "SELECT ?name (SUM(?total) AS ?sum) { ?i :Invoice.total ?total ; :Invoice.customer/rdfs:label ?name } GROUP BY ?name HAVING (SUM(?total) > 45)",
        "SELECT FirstName || ' ' || LastName, sum(Total) FROM Invoice JOIN Customer USING (CustomerId) GROUP BY 1 HAVING sum(Total) > 45",
    ),
    (
        "SELECT ?agent (SUM(?total) AS ?sum) { ?i :Invoice.total ?total ; :Invoice.customer/:Customer.supportRep/rdfs:label ?agent } GROUP BY ?agent",
        "SELECT e.FirstName || ' ' || e.LastName, sum(Total) FROM Invoice JOIN Customer USING (CustomerId) JOIN Employee e ON EmployeeId = SupportRepId GROUP BY 1",
    ),
    (
        'SELECT ?name { ?e :Employee.reportsToEmployee+/rdfs:label "Andrew Adams" ; rdfs:label ?name }',
        "SELECT FirstName || ' ' || LastName FROM Employee WHERE ReportsTo IS NOT NULL",
    ),
    (
        "SELECT (COUNT(*) AS ?n) { ?a a :Artist FILTER NOT EXISTS { [] :Album.artist ?a } }",
        "SELECT count(*) FROM Artist WHERE ArtistId NOT IN (SELECT ArtistId FROM Album)",
    ),
    (
        "SELECT (COUNT(*) AS ?n) { ?t a :Track FILTER NOT EXISTS { [] :InvoiceLine.track ?t } }",
        "SELECT count(*) FROM Track WHERE TrackId NOT IN (SELECT TrackId FROM InvoiceLine)",
    ),
    (
        'SELECT (COUNT(*) AS ?n) { ?t a :Track ; rdfs:label ?name FILTER CONTAINS(LCASE(?name), "love") }',
        "SELECT count(*) FROM Track WHERE Name LIKE '%love%'",
    ),
    (
        "SELECT ?type (AVG(?bytes) AS ?mean) { ?t :Track.mediaType/rdfs:label ?type ; :Track.bytes ?bytes } GROUP BY ?type",
        "SELECT m.Name, avg(Bytes) FROM Track JOIN MediaType m USING (MediaTypeId) GROUP BY 1",
    ),
    (
        'SELECT DISTINCT ?name { ?l :InvoiceLine.track/:Track.genre/rdfs:label "Jazz" ; :InvoiceLine.invoice/:Invoice.customer/rdfs:label ?name }',
        "SELECT DISTINCT FirstName || ' ' || LastName FROM Customer JOIN Invoice USING (CustomerId) JOIN InvoiceLine USING (InvoiceId) JOIN Track USING (TrackId) JOIN Genre g USING (GenreId) WHERE g.Name = 'Jazz'",
    ),
    (
        'SELECT DISTINCT ?artist { ?p rdfs:label "Heavy Metal Classic" ; :Playlist.track/:Track.album/:Album.artist/rdfs:label ?artist }',
        "SELECT DISTINCT a.Name FROM Playlist p JOIN PlaylistTrack USING (PlaylistId) JOIN Track USING (TrackId) JOIN Album USING (AlbumId) JOIN Artist a USING (ArtistId) WHERE p.Name = 'Heavy Metal Classic'",
    ),
    (
        "SELECT ?name ?company { ?c :Customer.country 'Brazil' ; rdfs:label ?name OPTIONAL { ?c :Customer.company ?company } }",
        "SELECT FirstName || ' ' || LastName, Company FROM Customer WHERE Country = 'Brazil'",
    ),
]


def assert_answers_as_sql(dataset, database, questions):
    def comparable(rows):
        return sorted(
            str([round(float(each), 4) if isinstance(each, Decimal | float | int) else each for each in row])
            for row in rows
        )

    for sparql, sql in questions:
        expected = database.rows(sql)
        assert expected and expected != [(0,)], sql
        assert comparable(row.values() for row in dataset.query(sparql)) == comparable(expected), sparql


def test_sakila(workspace, postgresql):
    load_sakila(postgresql)
    assert_answers_as_sql(workspace.ingest(postgresql.url, graph_store="never").dataset, postgresql, SAKILA)


def test_chinook(workspace):
    database = sqlite_database(shared_data("chinook") / "chinook.sqlite")
    assert_answers_as_sql(workspace.ingest(database.url, graph_store="never").dataset, database, CHINOOK)
