local Random = {}
Random.__index = Random
function Random.new(seed) return setmetatable({ seed = seed }, Random) end
function Random:below(n)
  self.seed = self.seed * 48271 % 2147483647
  return self.seed % n
end

local find, sub, gsub, byte, floor = string.find, string.sub, string.gsub, string.byte, math.floor

local TEMPLATE = [[<h1>{{shop.name|escape}}</h1>
{{#each orders}}<section id="order-{{id}}">
  <h2>{{customer.name|escape}} ({{customer.city|upper}})</h2>
  {{#if urgent}}<p>Urgent: ask {{shop.owner}}</p>{{/if}}
  <ul>{{#each items}}
    <li>{{count}} x {{title|escape}} at {{cents|money}} {{shop.currency}}{{#if gift}}, a gift from {{customer.name|upper|escape}}{{/if}}</li>{{/each}}
  </ul>
</section>
{{/each}}]]

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;" }
local FILTERS = {
  escape = function(text) return (gsub(text, "[&<>]", ENTITIES)) end,
  upper = string.upper,
  money = function(cents) return floor(cents / 100) .. "." .. floor(cents % 100 / 10) .. cents % 10 end,
}

local function class()
  local methods = {}
  methods.__index = methods
  return methods
end

local function split(text, separator)
  local parts, start = {}, 1
  while true do
    local at = find(text, separator, start, true)
    if not at then break end
    parts[#parts + 1] = sub(text, start, at - 1)
    start = at + 1
  end
  parts[#parts + 1] = sub(text, start)
  return parts
end

local Scope = class()
function Scope.new(values, parent) return setmetatable({ values = values, parent = parent }, Scope) end
function Scope:lookup(path)
  local scope, value = self, nil
  while value == nil and scope do
    value = scope.values[path[1]]
    scope = scope.parent
  end
  for i = 2, #path do value = value[path[i]] end
  return value
end

local Output = class()
function Output.new() return setmetatable({ pieces = {}, count = 0 }, Output) end
function Output:write(piece)
  self.count = self.count + 1
  self.pieces[self.count] = piece
end

local function renderAll(nodes, scope, out)
  for i = 1, #nodes do nodes[i]:render(scope, out) end
end

local Text = class()
function Text.new(text) return setmetatable({ text = text }, Text) end
function Text:render(_, out) out:write(self.text) end

local Variable = class()
function Variable.new(path, filters) return setmetatable({ path = path, filters = filters }, Variable) end
function Variable:render(scope, out)
  local value, filters = scope:lookup(self.path), self.filters
  for i = 1, #filters do value = filters[i](value) end
  out:write(tostring(value))
end

local If = class()
function If.new(path, body) return setmetatable({ path = path, body = body }, If) end
function If:render(scope, out)
  if scope:lookup(self.path) == true then renderAll(self.body, scope, out) end
end

local Each = class()
function Each.new(path, body) return setmetatable({ path = path, body = body }, Each) end
function Each:render(scope, out)
  local items = scope:lookup(self.path)
  for i = 1, #items do renderAll(self.body, Scope.new(items[i], scope), out) end
end

local Parser = class()
function Parser.new(source) return setmetatable({ source = source, at = 1 }, Parser) end
function Parser:nodes()
  local nodes = {}
  while true do
    local open = find(self.source, "{{", self.at, true)
    if not open then
      nodes[#nodes + 1] = Text.new(sub(self.source, self.at))
      return nodes
    end
    if open > self.at then nodes[#nodes + 1] = Text.new(sub(self.source, self.at, open - 1)) end
    local close = find(self.source, "}}", open, true)
    local tag = sub(self.source, open + 2, close - 1)
    self.at = close + 2
    if sub(tag, 1, 1) == "/" then return nodes end
    if sub(tag, 1, 6) == "#each " then
      nodes[#nodes + 1] = Each.new(split(sub(tag, 7), "."), self:nodes())
    elseif sub(tag, 1, 4) == "#if " then
      nodes[#nodes + 1] = If.new(split(sub(tag, 5), "."), self:nodes())
    else
      local parts, filters = split(tag, "|"), {}
      for i = 2, #parts do filters[i - 1] = FILTERS[parts[i]] end
      nodes[#nodes + 1] = Variable.new(split(parts[1], "."), filters)
    end
  end
end

local NAMES = { "Ada", "Brook & Sons", "Chen", "Dara <dara>", "Emeka", "Farah" }
local CITIES = { "Osaka", "Lagos", "Quito", "Tartu", "Perth" }
local TITLES = { "Tea", "Salt & pepper", "Cable <2m>", "Notebook", "Lamp", "Blanket", "Radio" }

local function makePage(random)
  local orders = {}
  for i = 1, 20 do
    local items = {}
    for j = 1, 1 + random:below(6) do
      items[j] = {
        title = TITLES[random:below(7) + 1],
        count = 1 + random:below(9),
        cents = random:below(20000),
        gift = random:below(5) == 0,
      }
    end
    orders[i] = {
      id = random:below(100000),
      urgent = random:below(4) == 0,
      customer = { name = NAMES[random:below(6) + 1], city = CITIES[random:below(5) + 1] },
      items = items,
    }
  end
  return { shop = { name = "Odds & Ends", owner = "Noor", currency = "EUR" }, orders = orders }
end

local random = Random.new(42)
local characters, checksum = 0, 0
for _ = 1, tonumber(arg[1]) do
  local out = Output.new()
  renderAll(Parser.new(TEMPLATE):nodes(), Scope.new(makePage(random), nil), out)
  local page = table.concat(out.pieces)
  characters = characters + #page
  for at = 1, #page, 61 do checksum = (checksum * 31 + byte(page, at)) % 1000003 end
end
print(string.format("characters %d\nchecksum %d", characters, checksum))
