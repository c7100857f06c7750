// What JSON does to two neighbouring ids, and both ways out. Set PGDATABASE and the like.
const { Client } = require('pg');

// The ids as the server made them, and as JavaScript has them after JSON.parse.
async function throughJson(client, layout) {
  const { rows } = await client.query(
    `SELECT array_agg(id) AS made, json_agg(id) AS numbers, json_agg(id::text) AS strings
     FROM next_shard_ids(5, 2, $1) id`, [layout]);
  const { made, numbers, strings } = rows[0];
  return { made, asNumbers: numbers.map(String), asStrings: strings };
}

async function main(client) {
  console.log(JSON.stringify({
    // Above 2^53: as numbers the two are rounded to one, without an error. As strings they survive.
    default: await throughJson(client, 'default'),
    // Below 2^53: they survive either way.
    js53: await throughJson(client, 'js53'),
  }, null, 2));
}

const client = new Client();
client.connect().then(() => main(client)).finally(() => client.end());
