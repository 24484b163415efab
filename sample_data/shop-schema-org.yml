# The products in shop-csv/ and their categories, in the schema.org vocabulary.
prefixes:
  schema: https://schema.org/
  shop: https://shop.example/

mappings:
  product:
    sources: [[product.csv~csv]]
    s: shop:product/$(sku)
    po:
      - [a, schema:Product]
      - [schema:name, $(name), en~lang]
      - [schema:price, $(unit_price), xsd:decimal]
      - p: schema:keywords
        o:
          function: grel:toUpperCase(valueParameter = $(roast))
      - p: schema:category
        o:
          mapping: category
          condition:
            function: equal(str1 = $(category_id), str2 = $(id))
  category:
    sources: [[category.csv~csv]]
    s: shop:category/$(id)
    po:
      - [schema:name, $(name)]
