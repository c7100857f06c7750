// With decorators: @PrimaryKey({ type: 'bigint', autoincrement: false, defaultRaw: '...' }) id!: bigint
const { defineConfig, EntitySchema } = require('@mikro-orm/postgresql');

const key = (defaultRaw) => ({ type: 'bigint', primary: true, autoincrement: false, defaultRaw });

const Post = new EntitySchema({
  name: 'Post',
  tableName: 'posts',
  properties: { id: key('idgen.next_shard_id(5)'), body: { type: 'text', nullable: true } },
});

const Note = new EntitySchema({
  name: 'Note',
  tableName: 'notes',
  properties: {
    id: key("idgen.next_shard_id(7, 'default epoch=1577836800000'::idgen.id_layout)"),
    post: { kind: 'm:1', entity: 'Post', nullable: true },
  },
});

const { PGHOST, PGPORT, PGUSER, PGDATABASE } = process.env;
module.exports = defineConfig({
  host: PGHOST,
  port: Number(PGPORT),
  user: PGUSER,
  dbName: PGDATABASE,
  entities: [Post, Note],
  schemaGenerator: { ignoreSchema: ['idgen', 'idgen_private'] },
});
