"""The Lua scripts of `streams`. Each is atomic, and each that writes checks its lease epoch first.

Scripts delete before they add. Redis lets a script that has already written exceed `maxmemory`,
so consumers can drain a Redis that is full.
"""

from classpulse.store.leases import LUA_PRELUDE

# An entry has the fields `message` and `at`: the Unix time in ms at which its window was published.
_STREAM_PRELUDE = (
    LUA_PRELUDE
    + """
local function append_entry(stream, message, published_ms)
  if redis.call('EXISTS', stream) == 0 then
    redis.call('XGROUP', 'CREATE', stream, 'owners', '0', 'MKSTREAM')
  end
  redis.call('XADD', stream, '*', 'message', message, 'at', published_ms)
end
local function consume_entry(stream, id)
  if redis.call('XACK', stream, 'owners', id) == 0 then return false end
  redis.call('XDEL', stream, id)
  return true
end
"""
)

PUBLISH_WINDOW = (
    _STREAM_PRELUDE
    + """
local lease, windows, losses = unpack(KEYS)
local epoch, message, limit, channel = unpack(ARGV)
if not has_epoch(lease, epoch) then return 0 end
if redis.call('XLEN', windows) >= tonumber(limit) then
  redis.call('HINCRBY', losses, 'windows:overflow', 1)
  return 0
end
append_entry(windows, message, get_time_ms())
redis.pcall('PUBLISH', channel, message)
return 1
"""
)

# All owners of a shard use one consumer name and read pending entries before new ones, so a new
# owner continues in order. `next_stream`, if given, limits the read to its free capacity.
READ_ENTRIES = (
    _STREAM_PRELUDE
    + """
local lease, stream, losses, next_stream = unpack(KEYS)
local epoch, count, limit, loss_field = unpack(ARGV)
if not has_epoch(lease, epoch) then return false end
if redis.call('EXISTS', stream) == 0 then return {} end
count = tonumber(count)
if next_stream then count = math.min(count, limit - redis.call('XLEN', next_stream)) end
if count <= 0 then return {} end
local function read_group(start_id)
  local reply = redis.call(
    'XREADGROUP', 'GROUP', 'owners', 'owner', 'COUNT', count, 'STREAMS', stream, start_id)
  return reply and reply[1][2] or {}
end
local entries = read_group('0')
if #entries == 0 then entries = read_group('>') end
local results = {}
for _, entry in ipairs(entries) do
  local id, fields = entry[1], entry[2]
  if fields then
    results[#results + 1] = {id, fields[2], fields[4] or '0'}
  else
    consume_entry(stream, id)
    redis.call('HINCRBY', losses, loss_field, 1)
  end
end
return results
"""
)

# ARGV: the epoch, then triples of a window's entry ID, its prediction and its publication time.
FORWARD_PREDICTIONS = (
    _STREAM_PRELUDE
    + """
local lease, windows, predictions = unpack(KEYS)
if not has_epoch(lease, ARGV[1]) then return false end
for i = 2, #ARGV, 3 do
  if consume_entry(windows, ARGV[i]) then append_entry(predictions, ARGV[i + 1], ARGV[i + 2]) end
end
return 1
"""
)

DEAD_LETTER_ENTRY = (
    _STREAM_PRELUDE
    + """
local lease, stream, losses = unpack(KEYS)
local epoch, id, message, loss_field, key_prefix, slot_count, ttl = unpack(ARGV)
if not has_epoch(lease, epoch) then return false end
if consume_entry(stream, id) then
  local count = redis.call('HINCRBY', losses, loss_field, 1)
  redis.call('SET', key_prefix .. (count % slot_count), message, 'EX', ttl)
end
return 1
"""
)

# After the first four, KEYS holds each room's history key, snapshot key and removal key.
# History is append-only: an interval that does not start after all stored ones is ignored.
# So is one that began before its room was removed, which would list the room again.
COMMIT_CHANGES = (
    _STREAM_PRELUDE
    + """
local lease, predictions, states, rooms = unpack(KEYS, 1, 4)
if not has_epoch(lease, ARGV[1]) then return false end
local snapshot_ttl, ids, changes = cmsgpack.unpack(ARGV[2])
for _, id in ipairs(ids) do consume_entry(predictions, id) end
for index, change in ipairs(changes) do
  local history, snapshot_key, removal_key = unpack(KEYS, 2 + 3 * index, 4 + 3 * index)
  local removed_at = tonumber(redis.call('GET', removal_key)) or -math.huge
  local room, state, intervals, snapshot = unpack(change)
  if state == '' then redis.call('HDEL', states, room)
  else redis.call('HSET', states, room, state) end
  if snapshot ~= '' then redis.call('SET', snapshot_key, snapshot, 'EX', snapshot_ttl) end
  for _, interval in ipairs(intervals) do
    local start = interval[1]
    if start >= removed_at and redis.call('ZCOUNT', history, start, '+inf') == 0 then
      redis.call('ZADD', history, start, interval[2])
      redis.call('SADD', rooms, room)
    end
  end
end
return 1
"""
)

# Returns the current time, then for each stream {length, publication time of its oldest entry}.
GET_BACKLOG = (
    LUA_PRELUDE
    + """
local reply = {get_time_ms()}
for _, stream in ipairs(KEYS) do
  local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
  reply[#reply + 1] = {redis.call('XLEN', stream), oldest and tonumber(oldest[2][4]) or reply[1]}
end
return reply
"""
)
