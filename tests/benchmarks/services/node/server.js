// A service that builds records and encodes them as JSON. The README above describes its knobs.
const http = require("node:http");

const CACHE_VALUE_BYTES = 1024;
const RECORDS = Number(process.env.RECORDS);
const SLOW_EVERY = Number(process.env.SLOW_EVERY);
const SLOW_TIMES = Number(process.env.SLOW_TIMES);
const LEAK_BYTES = Number(process.env.LEAK_BYTES);
const CACHE_ENTRIES = Number(process.env.CACHE_ENTRIES);

const leaked = [];
const cache = new Map();
let requests = 0;

function render() {
  const records = [];
  for (let id = 0; id < RECORDS; id++) {
    const tags = [`group-${id % 7}`, `shelf-${id % 13}`];
    records.push({ id, name: `item-${id}`, price: (id % 100) + 0.25, tags });
  }
  return JSON.stringify(records);
}

// "x".repeat() would give a rope, which takes far less memory than its length.
function filledString(length) {
  return Buffer.alloc(length, "x").toString("latin1");
}

function keep(number) {
  if (LEAK_BYTES > 0) leaked.push(filledString(LEAK_BYTES));
  if (CACHE_ENTRIES > 0) {
    cache.set(number, filledString(CACHE_VALUE_BYTES));
    cache.delete(number - CACHE_ENTRIES);
  }
}

function serve(request, reply) {
  const number = ++requests;
  let body = render();
  if (SLOW_EVERY > 0 && number % SLOW_EVERY === 0) {
    for (let done = 1; done < SLOW_TIMES; done++) body = render();
  }
  keep(number);
  reply.writeHead(200, {
    "Content-Type": "application/json",
    "Content-Length": Buffer.byteLength(body),
  });
  reply.end(body);
}

http.createServer(serve).listen(Number(process.env.PORT), process.env.HOST);
