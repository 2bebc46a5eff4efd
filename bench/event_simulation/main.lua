local Random = {}
Random.__index = Random
function Random.new(seed) return setmetatable({ seed = seed }, Random) end
function Random:below(n)
  self.seed = self.seed * 48271 % 2147483647
  return self.seed % n
end

local SLOTS, STATIONS, READINGS = 64, 8, 32

local stats = { events = 0, finished = 0, busy = 0, late = 0, gaps = 0, revenue = 0, measured = 0 }

local function class(parent)
  local methods = {}
  for name, method in pairs(parent or {}) do methods[name] = method end
  methods.__index = methods
  return methods
end

local Refusal = class()
function Refusal.new(reason) return setmetatable({ reason = reason }, Refusal) end

local function newJob(size, rate, deadline)
  return { size = size, rate = rate, deadline = deadline, price = nil, steps = 3 }
end

local Station = class()
function Station.new() return setmetatable({ free = 9, readings = {}, cursor = 0 }, Station) end
function Station:record(reading)
  self.readings[self.cursor + 1] = reading
  self.cursor = (self.cursor + 1) % READINGS
end

local Lease = class()
function Lease.new(station)
  if station.free == 0 then error(Refusal.new("busy")) end
  station.free = station.free - 1
  return setmetatable({ station = station }, Lease)
end
function Lease:close() self.station.free = self.station.free + 1 end

local Event = class()
function Event:close() stats.events = stats.events + 1 end

local Arrival, Start, Finish, Audit = class(Event), class(Event), class(Event), class(Event)

function Arrival.new() return setmetatable({}, Arrival) end
function Arrival:run(shop)
  local random = shop.random
  local size = 1 + random:below(12)
  local rate = random:below(3) == 0 and 1.25 or 2
  local deadline = random:below(4) == 0 and shop.now + 30 or nil
  shop:schedule(Start.new(newJob(size, rate, deadline)), 1)
  shop:schedule(Arrival.new(), 1 + random:below(3))
end

function Start.new(job) return setmetatable({ job = job }, Start) end
function Start:run(shop)
  local job = self.job
  if job.deadline and shop.now > job.deadline then error(Refusal.new("late")) end
  local lease = Lease.new(shop.stations[shop.random:below(STATIONS) + 1])
  shop:schedule(Finish.new(job, lease), job.size)
end

function Finish.new(job, lease) return setmetatable({ job = job, lease = lease }, Finish) end
function Finish:run(shop)
  local job = self.job
  local cost = job.size * job.rate
  self.lease.station:record(shop.random:below(8) ~= 0 and cost or nil)
  job.price = (job.price or 5) + cost
  job.steps = job.steps - 1
  if job.steps > 0 then
    shop:schedule(Start.new(job), 2)
  else
    stats.finished = stats.finished + 1
    stats.revenue = stats.revenue + job.price
  end
end
function Finish:close()
  Event.close(self)
  self.lease:close()
end

function Audit.new() return setmetatable({}, Audit) end
function Audit:run(shop)
  for s = 1, STATIONS do
    local readings = shop.stations[s].readings
    for i = 1, READINGS do
      local reading = readings[i]
      if reading then stats.measured = stats.measured + reading else stats.gaps = stats.gaps + 1 end
    end
  end
  shop:schedule(Audit.new(), 16)
end

local Shop = class()
function Shop.new()
  local wheel, stations = {}, {}
  for i = 1, SLOTS do wheel[i] = {} end
  for i = 1, STATIONS do stations[i] = Station.new() end
  return setmetatable({ now = 0, random = Random.new(42), wheel = wheel, stations = stations }, Shop)
end
function Shop:schedule(event, delay)
  local slot = self.wheel[(self.now + delay) % SLOTS + 1]
  slot[#slot + 1] = event
end
function Shop:tick()
  self.now = self.now + 1
  local due = self.wheel[self.now % SLOTS + 1]
  for i = #due, 1, -1 do
    local event = due[i]
    due[i] = nil
    local ok, refusal = pcall(event.run, event, self)
    if not ok then
      if getmetatable(refusal) ~= Refusal then error(refusal) end
      if refusal.reason == "busy" then
        stats.busy = stats.busy + 1
        self:schedule(Start.new(event.job), 3)
      else
        stats.late = stats.late + 1
      end
    end
    event:close()
  end
end

local shop = Shop.new()
for _ = 1, 4 do shop:schedule(Arrival.new(), 1) end
shop:schedule(Audit.new(), 16)
for _ = 1, tonumber(arg[1]) do shop:tick() end
print(string.format("events %d finished %d", stats.events, stats.finished))
print(string.format("busy %d late %d gaps %d", stats.busy, stats.late, stats.gaps))
print(string.format("revenue %.2f measured %.2f", stats.revenue, stats.measured))
