-- Generates wrk's requests: 50,000 visitors, 1,000 pages and 20 referrers, or 10,000 articles.
-- Arguments: hit | view | read | popular | busuanzi, then optionally a fixed rate in requests a second.
-- The last line printed has: requests answered, their rate, failures, and p99 in microseconds.

local AGENTS = {
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36',
  'Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Mobile Safari/537.36',
  'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36',
  'Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E%d Safari/604.1',
  'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/%d.0.0.0 Safari/537.36 Edg/140.0.0.0',
  'Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/%d.0',
}
local heads, visitors, tails = {}, {}, {}
local random = math.random

local function hold_rate(rate)
  local ffi = require('ffi')
  ffi.cdef('typedef struct { long seconds, micros; } moment; int gettimeofday(moment *, void *);')
  local moment, due = ffi.new('moment'), nil
  function delay()
    ffi.C.gettimeofday(moment, nil)
    local now = tonumber(moment.seconds) * 1000 + tonumber(moment.micros) / 1000
    due = (due or now) + 1000 / rate
    return math.max(0, math.floor(due - now))
  end
end

function init(arguments)
  math.randomseed(os.time())
  for n = 1, 50000 do
    visitors[n] = ('User-Agent: %s\r\nX-Forwarded-For: 198.18.%d.%d\r\n'):format(
      AGENTS[n % #AGENTS + 1]:format(120 + n % 23), math.floor(n / 256), n % 256)
  end
  local common = ' HTTP/1.1\r\nHost: localhost\r\nOrigin: https://blog.example\r\n'
  if arguments[1] == 'hit' then
    heads[1] = 'POST /hit' .. common .. 'Content-Type: text/plain\r\n'
    for n = 1, 20000 do
      local body = ('{"url":"https://blog.example/posts/%d/","referrer":"https://site%d.example/"}'):format(
        n % 1000, math.ceil(n / 1000))
      tails[n] = ('Content-Length: %d\r\n\r\n%s'):format(#body, body)
    end
  elseif arguments[1] == 'busuanzi' then
    heads[1] = 'GET /busuanzi?jsonpCallback=BusuanziCallback_1' .. common
    for n = 1, 1000 do tails[n] = ('Referer: https://blog.example/posts/%d/\r\n\r\n'):format(n) end
  elseif arguments[1] == 'popular' then
    heads[1], tails[1] = 'GET /popular' .. common, '\r\n'
  else
    for n = 1, 10000 do
      heads[n] = (arguments[1] == 'view' and 'POST' or 'GET') .. ' /view/posts/' .. n .. common
    end
    tails[1] = 'Content-Length: 0\r\n\r\n'
  end
  if arguments[2] then hold_rate(tonumber(arguments[2])) end
end

function request()
  return heads[random(#heads)] .. visitors[random(#visitors)] .. tails[random(#tails)]
end

function done(summary, latency)
  local errors = summary.errors
  print(('%d %d %d %d'):format(summary.requests, summary.requests / summary.duration * 1e6,
    errors.connect + errors.read + errors.write + errors.status + errors.timeout, latency:percentile(99)))
end
