// With the schema engine in WebAssembly, Prisma downloads no program. That engine can write a
// schema's SQL, but fails to read a database's.
const { PrismaPg } = require('@prisma/adapter-pg');

module.exports = {
  experimental: { adapter: true },
  engine: 'js',
  adapter: async () => new PrismaPg({}),
};
