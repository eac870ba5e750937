-- Every step of the Redis store. Redis runs a script alone and logs it whole, so each step is atomic and durable.
--
-- KEYS: the key that holds the format. Every other key is derived from it, because a job's key is known only once the
-- script has read its ID. That is why Redis Cluster is not supported.
-- ARGV: how many replies the client has lost, the request (msgpack), then any opaque values.
-- Redis is slow to format a number, so those that are used for each job are passed to it as strings.
-- Times are microseconds. docs/reference-queue.md lists the keys.

local FORMAT = "1"
local TIMERS_PER_SWEEP = 1000
local JOBS_PER_PURGE = 5000
local VALUES_PER_CALL = 1000 -- Lua cannot unpack more than about 8,000.
local REQUEST_MEMORY_MS = "600000" -- Ten minutes: longer than a client takes to send a request again.
local EXCHANGE_MEMORY_MS = "86400000" -- A day: a worker sends its exchange again only when an outage is over.
local PRIORITY_STEP = 2 ^ 43 -- A pending job's score is its priority times this, plus its number in order of arrival.
local FIRST_VALUE = 3

local call = redis.call
local prefix = KEYS[1]:sub(1, -#"format" - 1) .. "v" .. FORMAT .. ":"
local job_prefix = prefix .. "job:"
local lost_replies = tonumber(ARGV[1])
local client, lease, grace, keep_results_ms, journal, clock, step, arguments = unpack(cmsgpack.unpack(ARGV[2]))

local last_request_key = prefix .. (step == "exchange" and "trip:" or "reply:") .. client
local format, created, arrivals, last_request =
  unpack(call("MGET", KEYS[1], prefix .. "created", prefix .. "arrivals", last_request_key))
if format and format ~= FORMAT then
  return redis.error_reply("FORMAT " .. format)
end
local arrivals_before = tonumber(arrivals or 0)
arrivals = arrivals_before

-- A full Redis refuses a script's first write if that needs memory, and no later write. Only new jobs should be
-- refused, so every other step begins its writes with a removal. This one removes nothing.
local function allow_when_full()
  call("DEL", prefix .. "no-such-key")
end

if not (format and created) then
  local time = table.concat(call("TIME"), ".")
  if not redis.pcall("MSET", KEYS[1], FORMAT, prefix .. "created", time).err then -- Redis may be full.
    created = time
  end
end

local function now()
  if not clock then -- It is given only when a test moves time by hand.
    local time = call("TIME")
    clock = time[1] * 1e6 + time[2]
  end
  return clock
end

-- Run a command on a list of any length, which follows the key if there is one.
local function call_on_all(values, command, key)
  for first = 1, #values, VALUES_PER_CALL do
    local last = math.min(first + VALUES_PER_CALL - 1, #values)
    if key then call(command, key, unpack(values, first, last)) else call(command, unpack(values, first, last)) end
  end
end

-- What other clients are told: queues that are no longer empty, awaited jobs that closed, and the shortest new timer.
-- `closed` also names each attempt that was cancelled, as ID/LEASE.
local filled, closed, soonest = {}, {}, false

-- Jobs ----------------------------------------------------------------------------------------------------------------

local function load(id)
  local f = call("HMGET", job_prefix .. id, "queue", "state", "priority", "key", "lease", "awaited", "cancelled")
  return f[1] and {
    id = id, queue = f[1], state = f[2], priority = f[3], key = f[4], lease = f[5], awaited = f[6], cancelled = f[7],
  }
end

local function row(id)
  local key = job_prefix .. id
  return { id, unpack(call("HMGET", key, "queue", "payload", "options", "retried", "lease", "recovered")) }
end

local function index(queue, state)
  return prefix .. state .. ":" .. queue
end

local function length(queue)
  return call("ZCARD", index(queue, "pending"))
end

local function release_key(queue, key)
  if key ~= "" and call("HINCRBY", prefix .. "keys:" .. queue, key, -1) <= 0 then
    call("HDEL", prefix .. "keys:" .. queue, key)
  end
end

local function log_move(id, state)
  if journal then
    call("XADD", prefix .. "journal", "*", "time", now(), "job", id, "state", state)
  end
end

-- List a job under its state. A pending job goes to the back of its priority, or with `direction` -1 to the front.
local function list(job, state, delay, direction)
  log_move(job.id, state)
  if state == "pending" then
    arrivals = arrivals + 1
    call("ZADD", index(job.queue, state), job.priority * PRIORITY_STEP + arrivals * (direction or 1), job.id)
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
  local key = job_prefix .. job.id
  if job.cancelled then
    call("HDEL", key, "cancelled")
    if state == "retry" or state == "pending" then state, outcome = "deleted", "" end
  end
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

-- Repeated requests ---------------------------------------------------------------------------------------------------

-- A client that loses a reply sends its request again, and Redis may run the two copies in either order. So each
-- client's last request is recorded. Returns the record's ID and value, and the client's count of lost replies then.
local function recall()
  if not last_request then return false, false, 0 end
  return cmsgpack.unpack(last_request)
end

local function remember(id, value, milliseconds)
  call("SET", last_request_key, cmsgpack.pack(id, value, lost_replies), "PX", milliseconds)
end

-- Taking jobs, and recording how they end -----------------------------------------------------------------------------

-- A lease has two parts. When the first has passed, a sweep starts the second, the job's `grace`. No sweep runs during
-- an outage, so after one a living worker still has time to renew.
local function start_leases(ids)
  local deadline, timers = string.format("%.0f", now() + lease - grace), {}
  for i, id in ipairs(ids) do
    timers[2 * i - 1], timers[2 * i] = deadline, id
  end
  call_on_all(timers, "ZADD", prefix .. "timers")
end

-- Appends the jobs' IDs to `ids`, and their fields to `fields`. Redis is slow to return a nested list.
local function take(queue, count, token, ids, fields)
  local pending = index(queue, "pending")
  local popped, missing = call("ZRANGE", pending, "0", string.format("%d", count - 1)), 0
  call_on_all(popped, "ZREM", pending)
  for _, id in ipairs(popped) do
    local key = job_prefix .. id
    local f = call("HMGET", key, "payload", "options", "retried", "key")
    if f[4] then
      release_key(queue, f[4])
      call("HSET", key, "state", "active", "lease", token, "grace", grace)
      log_move(id, "active")
      local n = #fields
      fields[n + 1], fields[n + 2], fields[n + 3], fields[n + 4], fields[n + 5] = id, queue, f[1], f[2], f[3]
      ids[#ids + 1] = id
    else -- Evicted, or removed by hand.
      missing = missing + 1
    end
  end
  if missing > 0 then
    return take(queue, missing, token, ids, fields)
  end
end

-- Values: an outcome for each ended attempt. A worker whose lease has expired records nothing.
local function record(ended, condition)
  local ids, keys, outcomes = {}, {}, {}
  for i, attempt in ipairs(ended) do
    local id, state, outcome = attempt[1], attempt[3], ARGV[FIRST_VALUE + i - 1]
    local key = job_prefix .. id
    local f = call("HMGET", key, "lease", "awaited")
    if f[1] == attempt[2] and (not condition or condition(id)) then
      if state == "deleted" and not f[2] then -- The usual case: as `move`, in fewer commands.
        local n = #ids + 1
        ids[n], keys[n], outcomes[n] = id, key, outcome
      else
        move(load(id), state, attempt[4], outcome)
        if state == "pending" and call("EXISTS", key) == 1 then call("HINCRBY", key, "recovered", 1) end
      end
    end
  end
  call_on_all(ids, "ZREM", prefix .. "timers")
  call_on_all(keys, "DEL")
  for i, id in ipairs(ids) do
    call("SET", prefix .. "ended:" .. id, outcomes[i], "PX", keep_results_ms)
    log_move(id, "deleted")
  end
end

-- The jobs taken are leased under `token`. A client uses a new token once it has had a reply. So a token seen twice
-- means that the client never learnt of the jobs taken under it, and those go back to the queue first.
local function exchange(token, ended, wanted)
  local last_token, last_taken, last_lost = recall()
  if lost_replies < last_lost then return end
  for i = last_token == token and #last_taken or 0, 1, -1 do
    local job = load(last_taken[i])
    if job and job.lease == token then
      move(job, "pending", 0, nil, -1)
    end
  end
  record(ended)
  local taken, fields = {}, {}
  for _, want in ipairs(wanted) do
    take(want[1], want[2], token, taken, fields)
  end
  start_leases(taken)
  if #taken > 0 or lost_replies > last_lost then
    if #taken == 0 then allow_when_full() end
    remember(token, taken, EXCHANGE_MEMORY_MS)
  end
  return fields
end

-- Ends the script: tells the other clients what has changed, and makes the reply.
local function reply(result)
  if arrivals > arrivals_before then
    call("SET", prefix .. "arrivals", arrivals)
  end

  local no_longer_empty = {}
  for queue, added in pairs(filled) do
    if length(queue) <= added then -- A worker with a free slot has seen its queues empty, so only this can concern it.
      no_longer_empty[#no_longer_empty + 1] = queue
    end
  end
  local events, is_published = false, false
  if #no_longer_empty > 0 or #closed > 0 or soonest then
    events = cmsgpack.pack({ client, no_longer_empty, closed, soonest })
    -- An ACL may forbid the channel. The step has taken effect, so it must not fail now: others catch up in a sweep.
    is_published = type(redis.pcall("PUBLISH", prefix .. "news", events)) == "number"
  end
  return { result or false, events, is_published, created, arrivals_before, arrivals }
end

-- Lua makes every function anew in each run, so the most frequent step goes before those that it does not need.
if step == "exchange" then return reply(exchange(unpack(arguments))) end

-- Adding and purging --------------------------------------------------------------------------------------------------

local function create(id, queue, payload, priority, key, delay)
  local state = delay > 0 and "scheduled" or "pending"
  call("HSET", job_prefix .. id, "queue", queue, "state", state, "priority", priority, "key", key,
    "options", ARGV[FIRST_VALUE], "payload", payload)
  list({ id = id, queue = queue, priority = priority, key = key }, state, delay)
  if delay > 0 then
    arrivals = arrivals + 1 -- The count tells a client whether its job was in a snapshot, so every job counts.
  end
end

local function job_id(request, number)
  return string.format("%s-%05d", request, number)
end

local function is_closed_queue(name)
  return call("SISMEMBER", prefix .. "shut", name) == 1
end

-- Returns 1 if there may be more to delete: a huge purge is cut up, so that other clients are served meanwhile.
local function purge(queue, only_pending)
  local left = JOBS_PER_PURGE
  for _, state in ipairs(only_pending and { "pending" } or { "scheduled", "retry", "pending" }) do
    for _, id in ipairs(call("ZRANGE", index(queue, state), 0, left - 1)) do
      local job = load(id)
      if job then
        move(job, "deleted")
      else
        call("ZREM", index(queue, state), id)
      end
      left = left - 1
    end
    if left == 0 then return 1 end
  end
end

-- Subscriptions -------------------------------------------------------------------------------------------------------

-- A durable subscription has the score 0. Any other has a lease in two parts, as a job does: its score is the end of the
-- first part, and then minus the end of the second. Returns 1 if the subscription is new.
local function subscribe(topic, queue, is_durable)
  return call("ZADD", prefix .. "subscribers:" .. topic, is_durable and 0 or now() + lease, queue)
end

local function live_subscribers(topic)
  local key, queues = prefix .. "subscribers:" .. topic, {}
  local entries = call("ZRANGE", key, 0, -1, "WITHSCORES")
  for i = 1, #entries, 2 do
    local queue, score = entries[i], tonumber(entries[i + 1])
    if score < 0 and -score <= now() then
      if not purge(queue) then call("ZREM", key, queue) end
    else
      if score > 0 and score <= now() then call("ZADD", key, -(now() + lease), queue) end
      queues[#queues + 1] = queue
    end
  end
  table.sort(queues)
  return queues
end

-- Steps: store.py says what each means --------------------------------------------------------------------------------

-- Makes a step take effect once for each request ID, and give a repeat the same result.
local function once(action)
  return function(request, ...)
    local last_id, result, last_lost = recall()
    if request ~= last_id and lost_replies >= last_lost then
      result = action(request, ...) or false
      if arrivals == arrivals_before then allow_when_full() end
      remember(request, result, REQUEST_MEMORY_MS)
    end
    return result
  end
end

local steps = { now = now, subscribe = subscribe, purge = purge }

-- Values: the options, then the payloads. Returns the reason for a refusal.
steps.add = once(function(request, queue, priority, key, delay, capacity)
  local count = #ARGV - FIRST_VALUE
  if is_closed_queue(queue) then return "closed" end
  if capacity > 0 and length(queue) + count > capacity then return "full" end
  if key ~= "" and call("HEXISTS", prefix .. "keys:" .. queue, key) == 1 then return "duplicate" end
  for i = 1, count do
    create(job_id(request, i - 1), queue, ARGV[FIRST_VALUE + i], priority, key, delay)
  end
end)

-- Values: the options and the payload. Returns the reason for a refusal, or the queues that got a job.
steps.publish = once(function(request, topic, priority, key, delay, capacity)
  if is_closed_queue(topic) then return "closed" end
  local queues = live_subscribers(topic)
  if #queues == 0 then return "no_subscriber" end
  for _, queue in ipairs(queues) do
    if capacity > 0 and length(queue) >= capacity then return "full" end
  end
  for i, queue in ipairs(queues) do
    create(job_id(request, i - 1), queue, ARGV[FIRST_VALUE + 1], priority, key, delay)
  end
  return queues
end)

function steps.close_queue(name)
  allow_when_full()
  call("SADD", prefix .. "shut", name)
end

-- Fail the attempts whose leases a sweep found expired, unless they have been renewed since.
function steps.expire(ended)
  record(ended, function(id) return tonumber(call("ZSCORE", prefix .. "timers", id) or 0) <= now() end)
end

-- Fire the due timers. Returns the jobs whose leases have expired, and the next timer's delay.
local function fire_timers(when_due)
  local expired = {}
  for _, id in ipairs(call("ZRANGEBYSCORE", prefix .. "timers", "-inf", now(), "LIMIT", 0, TIMERS_PER_SWEEP)) do
    local job = load(id)
    if not job then -- Evicted, or removed by hand.
      call("ZREM", prefix .. "timers", id)
    elseif job.state ~= "active" then
      move(job, when_due[job.state], 0)
    else
      local its_grace = tonumber(call("HGET", job_prefix .. id, "grace") or 0)
      if its_grace > 0 then
        call("HDEL", job_prefix .. id, "grace")
        call("ZADD", prefix .. "timers", now() + its_grace, id)
      else
        expired[#expired + 1] = row(id)
      end
    end
  end
  local first = call("ZRANGE", prefix .. "timers", 0, 0, "WITHSCORES")
  return expired, first[2] and math.max(first[2] - now(), 0) or lease
end

local function filter(items, condition)
  local kept = {}
  for _, item in ipairs(items) do
    if condition(item) then kept[#kept + 1] = item end
  end
  return kept
end

local OPEN = { scheduled = true, pending = true, active = true, retry = true }

-- Renew the client's leases and subscriptions, then fire the timers. Also returns which of its queues have jobs, which
-- of its awaited jobs are closed or attempts cancelled, and which of its subscriptions had ended.
function steps.sweep(held, subscriptions, queues, awaited, when_due)
  allow_when_full()
  local renewed, cancelled = {}, {}
  for _, attempt in ipairs(held) do
    local key = job_prefix .. attempt[1]
    local f = call("HMGET", key, "lease", "cancelled")
    if f[1] == attempt[2] then
      if f[2] then cancelled[#cancelled + 1] = attempt[1] .. "/" .. attempt[2] end
      call("HSET", key, "grace", grace)
      renewed[#renewed + 1] = attempt[1]
    end
  end
  start_leases(renewed)
  local lapsed = {}
  for _, subscription in ipairs(subscriptions) do
    if subscribe(subscription[1], subscription[2]) == 1 then lapsed[#lapsed + 1] = subscription[2] end
  end
  local expired, delay = fire_timers(when_due)
  local with_jobs = filter(queues, function(queue) return length(queue) > 0 end)
  local ended = filter(awaited, function(id) return not OPEN[steps.state(id)] end)
  for _, attempt in ipairs(cancelled) do
    ended[#ended + 1] = attempt
  end
  return { expired, delay, with_jobs, ended, lapsed }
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
  return filter(rows, function(each) return each[2] end)
end

function steps.state(id)
  return call("HGET", job_prefix .. id, "state") or "deleted"
end

steps.move = once(function(_, id, allowed, target)
  local job = load(id)
  for _, state in ipairs(allowed) do
    if job and job.state == state and state == "active" then
      allow_when_full()
      call("HSET", job_prefix .. id, "cancelled", 1)
      closed[#closed + 1] = id .. "/" .. job.lease
    elseif job and job.state == state then
      move(job, target, 0)
    end
  end
  return job and job.state or "deleted"
end)

-- Returns the job's state and outcome, and has a notification sent when it closes.
function steps.watch_job(id)
  local job = load(id)
  if not job then
    return { "deleted", call("GET", prefix .. "ended:" .. id) }
  end
  allow_when_full()
  call("HSET", job_prefix .. id, "awaited", 1)
  return { job.state, call("HGET", job_prefix .. id, "outcome") or "" }
end

function steps.journal(after, count)
  return call("XRANGE", prefix .. "journal", "(" .. after, "+", "COUNT", count)
end

return reply(steps[step](unpack(arguments)))
