// Prints what node-postgres learns of shop.everything at the URL given, and copies it to shop.node.
const process = require("node:process");
const console = require("node:console");
const { Client } = require("pg");

const JSON_OID = 114;

async function main() {
  const client = new Client(process.argv[2]);
  await client.connect();
  const show = async (query, values) => {
    const result = await client.query(query, values);
    console.log(JSON.stringify(result.rows, null, 1));
    return result;
  };

  await show(
    `SELECT column_name, data_type, udt_name, is_nullable, column_default, numeric_precision,
       numeric_scale, datetime_precision
     FROM information_schema.columns WHERE table_schema = $1 AND table_name = $2
     ORDER BY ordinal_position`,
    ["shop", "everything"],
  );
  await client.query("SET TIME ZONE 'America/St_Johns'");
  const { fields, rows } = await show(
    "SELECT * FROM shop.everything WHERE id = ANY($1) ORDER BY id",
    [[0, 1, 2, 3]],
  );
  console.log(fields.map((field) => [field.name, field.dataTypeID, field.dataTypeModifier]));

  const places = fields.map((_, index) => `$${index + 1}`).join(", ");
  await client.query("BEGIN");
  for (const row of rows) {
    // The driver would send a JavaScript array as an array, and not as JSON.
    const values = fields.map(({ name, dataTypeID }) =>
      dataTypeID === JSON_OID && row[name] !== null ? JSON.stringify(row[name]) : row[name],
    );
    const text = `INSERT INTO shop.node VALUES (${places})`;
    console.log((await client.query({ name: "insert", text, values })).rowCount);
  }
  await client.query("COMMIT");
  await client.query("SELECT 1 / 0").catch((error) => console.log(error.code));
  await client.end();
}

main();
