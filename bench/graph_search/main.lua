local Random = {}
Random.__index = Random
function Random.new(seed) return setmetatable({ seed = seed }, Random) end
function Random:below(n)
  self.seed = self.seed * 48271 % 2147483647
  return self.seed % n
end

local floor = math.floor

local SIDE = 60

local function newRoad(to, cost) return { to = to, cost = cost } end

local Heap = {}
Heap.__index = Heap
function Heap.new() return setmetatable({ items = {}, size = 0 }, Heap) end
function Heap:isEmpty() return self.size == 0 end
function Heap:push(item)
  local items, at = self.items, self.size + 1
  self.size = at
  while at > 1 do
    local parent = floor(at / 2)
    if items[parent].cost <= item.cost then break end
    items[at] = items[parent]
    at = parent
  end
  items[at] = item
end
function Heap:pop()
  local items, size = self.items, self.size - 1
  local top, item, at = items[1], items[size + 1], 1
  items[size + 1], self.size = nil, size
  if size == 0 then return top end
  while at * 2 <= size do
    local child = at * 2
    if child < size and items[child + 1].cost < items[child].cost then child = child + 1 end
    if item.cost <= items[child].cost then break end
    items[at] = items[child]
    at = child
  end
  items[at] = item
  return top
end

local function townAt(index) return index * 7919 % 1000003 + 1 end

local function makeGraph(random)
  local graph = {}
  for i = 0, SIDE * SIDE - 1 do graph[townAt(i)] = {} end
  local function connect(a, b, cost)
    table.insert(graph[townAt(a)], newRoad(townAt(b), cost))
    table.insert(graph[townAt(b)], newRoad(townAt(a), cost))
  end
  for i = 0, SIDE * SIDE - 1 do
    if i % SIDE > 0 then connect(i, i - 1, 1 + random:below(20)) end
    if i >= SIDE then connect(i, i - SIDE, 1 + random:below(20)) end
    if i % 50 == 0 then connect(i, random:below(SIDE * SIDE), 60) end
  end
  return graph
end

local function cheapestCosts(graph, start)
  local costs, heap = { [start] = 0 }, Heap.new()
  heap:push(newRoad(start, 0))
  while not heap:isEmpty() do
    local here = heap:pop()
    if here.cost <= costs[here.to] then
      local roads = graph[here.to]
      for i = 1, #roads do
        local road = roads[i]
        local cost, known = here.cost + road.cost, costs[road.to]
        if not known or cost < known then
          costs[road.to] = cost
          heap:push(newRoad(road.to, cost))
        end
      end
    end
  end
  return costs
end

local function nearby(graph, start, limit)
  local hops, queue, head, size = { [start] = 0 }, { start }, 1, 1
  while head <= size do
    local town = queue[head]
    local next, roads = hops[town] + 1, graph[town]
    head = head + 1
    if next > limit then break end
    for i = 1, #roads do
      local to = roads[i].to
      if not hops[to] then
        hops[to] = next
        size = size + 1
        queue[size] = to
      end
    end
  end
  return queue
end

local random = Random.new(42)
local graph = makeGraph(random)
local total, reached, checksum = 0, 0, 0
for _ = 1, tonumber(arg[1]) do
  local start = townAt(random:below(SIDE * SIDE))
  local costs = cheapestCosts(graph, start)
  for _, cost in pairs(costs) do total = total + cost end
  local towns = nearby(graph, start, 12)
  table.sort(towns, function(a, b)
    local difference = costs[a] - costs[b]
    return difference < 0 or (difference == 0 and a < b)
  end)
  reached = reached + #towns
  for i = 1, #towns do checksum = (checksum * 31 + towns[i]) % 1000003 end
end
print(string.format("cost %d\nnearby %d\nchecksum %d", total, reached, checksum))
