-- Every step of the Redis store. Redis runs a script alone and logs it whole, so each step is atomic and durable.
--
-- ARGV: the key prefix, the client's settings, the step and its arguments (both msgpack), then any opaque values.
-- Times are microseconds. docs/reference-queue.md lists the keys.

local FORMAT = "1"
local TIMERS_PER_SWEEP = 1000
local JOBS_PER_PURGE = 5000
local LANE = 2 ^ 43 -- A pending job's score is its priority times this, plus its number in order of arrival.

local call = redis.call
local prefix = ARGV[1] .. ":v" .. FORMAT .. ":"
local client, lease, keep_results_ms, journal = unpack(cmsgpack.unpack(ARGV[2]))
local request = cmsgpack.unpack(ARGV[3])
local FIRST_VALUE = 4

local format = call("GET", ARGV[1] .. ":format")
if not format then
  call("SET", ARGV[1] .. ":format", FORMAT)
elseif format ~= FORMAT then
  return redis.error_reply("FORMAT " .. format)
end

local clock = request[2] -- False, unless a test moves time by hand.
local function now()
  if not clock then
    local time = call("TIME")
    clock = time[1] * 1e6 + time[2]
  end
  return clock
end

-- What other clients must hear: queues that are no longer empty, awaited jobs that closed, and the shortest new timer.
local filled, closed, soonest = {}, {}, false

-- Jobs ----------------------------------------------------------------------------------------------------------------

local function load(id)
  local f = call("HMGET", prefix .. "job:" .. id, "queue", "state", "priority", "key", "lease", "awaited")
  return f[1] and { id = id, queue = f[1], state = f[2], priority = f[3], key = f[4], lease = f[5], awaited = f[6] }
end

local function row(id)
  return { id, unpack(call("HMGET", prefix .. "job:" .. id, "queue", "payload", "options", "retried", "lease")) }
end

local function index(queue, state)
  return prefix .. state .. ":" .. queue
end

local function release_key(queue, key)
  if key ~= "" and call("HINCRBY", prefix .. "keys:" .. queue, key, -1) <= 0 then
    call("HDEL", prefix .. "keys:" .. queue, key)
  end
end

local function note(id, state)
  if journal then
    call("XADD", prefix .. "journal", "*", "time", now(), "job", id, "state", state)
  end
end

-- List a job under its state. A pending job goes to the back of its priority, or with `direction` -1 to the front.
local function list(job, state, delay, direction)
  note(job.id, state)
  if state == "pending" then
    local place = call("INCR", prefix .. "arrivals") * (direction or 1)
    call("ZADD", index(job.queue, state), job.priority * LANE + place, job.id)
    if job.key ~= "" then
      call("HINCRBY", prefix .. "keys:" .. job.queue, job.key, 1)
    end
    filled[job.queue] = (filled[job.queue] or 0) + 1
  elseif state ~= "deleted" then
    call("ZADD", index(job.queue, state), now(), job.id)
    if state ~= "archived" then
      call("ZADD", prefix .. "timers", now() + delay, job.id)
      soonest = math.min(soonest or delay, delay)
    end
  end
end

local function move(job, state, delay, outcome, direction)
  local key = prefix .. "job:" .. job.id
  if job.state ~= "active" then
    call("ZREM", index(job.queue, job.state), job.id)
  end
  if job.state == "pending" then
    release_key(job.queue, job.key)
  else
    call("ZREM", prefix .. "timers", job.id)
  end
  if state == "deleted" then
    call("SET", prefix .. "ended:" .. job.id, outcome or call("HGET", key, "outcome") or "", "PX", keep_results_ms)
    call("DEL", key)
  else
    call("HSET", key, "state", state, "lease", "")
    if state == "pending" then
      call("HDEL", key, "outcome")
    elseif state == "retry" then
      call("HINCRBY", key, "retried", 1)
    elseif outcome then
      call("HSET", key, "outcome", outcome)
    end
  end
  list(job, state, delay, direction)
  if job.awaited and state ~= "pending" and state ~= "retry" then
    closed[#closed + 1] = job.id
  end
end

local function take(queue, count, token, rows)
  local popped = call("ZPOPMIN", index(queue, "pending"), count)
  for i = 1, #popped, 2 do
    local id = popped[i]
    local key = prefix .. "job:" .. id
    local f = call("HMGET", key, "payload", "options", "retried", "key")
    release_key(queue, f[4])
    call("HSET", key, "state", "active", "lease", token)
    call("ZADD", prefix .. "timers", now() + lease, id)
    note(id, "active")
    rows[#rows + 1] = { id, queue, f[1], f[2], f[3], token }
  end
end

local function create(id, queue, payload, priority, key, delay)
  local state = delay > 0 and "scheduled" or "pending"
  call("HSET", prefix .. "job:" .. id, "queue", queue, "state", state, "priority", priority, "key", key,
    "options", ARGV[FIRST_VALUE], "payload", payload)
  list({ id = id, queue = queue, priority = priority, key = key }, state, delay)
end

local function job_id(stem, number)
  return string.format("%s-%05d", stem, number)
end

-- A client that lost a reply sends its request again, with the same stem.
local function is_repeat(stem)
  return call("EXISTS", prefix .. "job:" .. job_id(stem, 0), prefix .. "ended:" .. job_id(stem, 0)) > 0
end

local function is_shut(name)
  return call("SISMEMBER", prefix .. "shut", name) == 1
end

local function length(queue)
  return call("ZCARD", index(queue, "pending"))
end

-- Steps: store.py says what each means --------------------------------------------------------------------------------

local steps = { now = now }

-- Values: the options, then the payloads. Returns the reason for a refusal.
function steps.add(queue, stem, priority, key, delay, capacity)
  local count = #ARGV - FIRST_VALUE
  if is_repeat(stem) then return end
  if is_shut(queue) then return "closed" end
  if capacity > 0 and length(queue) + count > capacity then return "full" end
  if key ~= "" and call("HEXISTS", prefix .. "keys:" .. queue, key) == 1 then return "duplicate" end
  for i = 1, count do
    create(job_id(stem, i - 1), queue, ARGV[FIRST_VALUE + i], priority, key, delay)
  end
end

-- Values: the options and the payload. Returns the reason for a refusal, or the queues that got a job.
function steps.publish(topic, stem, priority, key, delay, capacity)
  local queues = call("ZRANGE", prefix .. "subscribers:" .. topic, 0, -1)
  if is_repeat(stem) then return queues end
  if is_shut(topic) then return "closed" end
  if #queues == 0 then return "no_subscriber" end
  for _, queue in ipairs(queues) do
    if capacity > 0 and length(queue) >= capacity then return "full" end
  end
  for i, queue in ipairs(queues) do
    create(job_id(stem, i - 1), queue, ARGV[FIRST_VALUE + 1], priority, key, delay)
  end
  return queues
end

function steps.shut(name)
  call("SADD", prefix .. "shut", name)
end

-- Values: an outcome for each ended job. The jobs taken are leased under `token`. A client uses a new token once it
-- has had a reply, so a token seen twice means that it never learnt of the jobs taken under it: those go back first.
function steps.exchange(token, ended, wanted)
  local last_trip = prefix .. "trip:" .. client
  local last = cmsgpack.unpack(call("GET", last_trip) or cmsgpack.pack({}))
  for i = last[1] == token and #last or 0, 2, -1 do
    local job = load(last[i])
    if job and job.lease == token then
      move(job, "pending", 0, nil, -1)
    end
  end
  for i, attempt in ipairs(ended) do
    local id, held_under, state, delay = unpack(attempt)
    local job = load(id)
    if job and job.lease == held_under then -- A worker whose lease has lapsed records nothing.
      move(job, state, delay, ARGV[FIRST_VALUE + i - 1])
    end
  end
  local rows, trip = {}, { token }
  for _, want in ipairs(wanted) do
    take(want[1], want[2], token, rows)
  end
  for i, taken in ipairs(rows) do
    trip[i + 1] = taken[1]
  end
  if #rows > 0 then
    call("SET", last_trip, cmsgpack.pack(trip), "PX", math.ceil(lease / 1000))
  end
  return rows
end

-- Renew the client's leases and fire the due timers. Returns the jobs whose leases expired, and the next timer's delay.
function steps.sweep(held, when_due)
  for _, attempt in ipairs(held) do
    if call("HGET", prefix .. "job:" .. attempt[1], "lease") == attempt[2] then
      call("ZADD", prefix .. "timers", now() + lease, attempt[1])
    end
  end
  local orphans = {}
  for _, id in ipairs(call("ZRANGEBYSCORE", prefix .. "timers", "-inf", now(), "LIMIT", 0, TIMERS_PER_SWEEP)) do
    local job = load(id)
    if not job then -- Evicted, or removed by hand.
      call("ZREM", prefix .. "timers", id)
    elseif job.state == "active" then
      orphans[#orphans + 1] = row(id)
    else
      move(job, when_due[job.state], 0)
    end
  end
  local first = call("ZRANGE", prefix .. "timers", 0, 0, "WITHSCORES")
  return { orphans, first[2] and math.max(first[2] - now(), 0) or lease }
end

function steps.subscribe(topic, queue)
  call("ZADD", prefix .. "subscribers:" .. topic, 0, queue)
end

function steps.unsubscribe(topic, queue)
  call("ZREM", prefix .. "subscribers:" .. topic, queue)
end

function steps.lengths(queues)
  local lengths = {}
  for i, queue in ipairs(queues) do
    lengths[i] = length(queue)
  end
  return lengths
end

function steps.jobs(queue, state)
  local rows = {}
  for i, id in ipairs(call("ZRANGE", index(queue, state), 0, -1)) do
    rows[i] = row(id)
  end
  return rows
end

function steps.move(id, allowed, target)
  local job = load(id)
  for _, state in ipairs(allowed) do
    if job and job.state == state then
      move(job, target, 0)
    end
  end
  return job and job.state or "deleted"
end

-- Returns 1 if there may be more to delete: a huge purge is cut up, so that other clients are served meanwhile.
function steps.purge(queue)
  local left = JOBS_PER_PURGE
  for _, state in ipairs({ "scheduled", "retry", "pending" }) do
    for _, id in ipairs(call("ZRANGE", index(queue, state), 0, left - 1)) do
      move(load(id), "deleted")
      left = left - 1
    end
    if left == 0 then return 1 end
  end
end

-- Returns the job's state and outcome, and has its closing announced.
function steps.follow(id)
  local job = load(id)
  if not job then
    return { "deleted", call("GET", prefix .. "ended:" .. id) }
  end
  call("HSET", prefix .. "job:" .. id, "awaited", 1)
  return { job.state, call("HGET", prefix .. "job:" .. id, "outcome") or "" }
end

function steps.journal(after, count)
  return call("XRANGE", prefix .. "journal", "(" .. after, "+", "COUNT", count)
end

local result = steps[request[1]](unpack(request, 3))

local no_longer_empty = {}
for queue, added in pairs(filled) do
  if length(queue) <= added then -- A worker with a free slot has seen its queues empty, so only this can concern it.
    no_longer_empty[#no_longer_empty + 1] = queue
  end
end
local news = false
if #no_longer_empty > 0 or #closed > 0 or soonest then
  news = cmsgpack.pack({ client, no_longer_empty, closed, soonest })
  call("PUBLISH", prefix .. "news", news)
end
return { result or false, news }
