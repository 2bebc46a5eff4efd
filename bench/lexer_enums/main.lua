local Random = {}
Random.__index = Random
function Random.new(seed) return setmetatable({ seed = seed }, Random) end
function Random:below(n)
  self.seed = self.seed * 48271 % 2147483647
  return self.seed % n
end

local byte, sub = string.byte, string.sub

local MODULUS = 10007
local NAMES = { "alpha", "beta", "gamma", "delta", "width", "height", "count", "total" }

-- A token without a value is made once.
local LET, END, SYMBOLS = { kind = "let" }, { kind = "end" }, {}
for c in ("+-*()=;"):gmatch(".") do SYMBOLS[byte(c)] = { kind = c } end

local function isDigit(c) return c and c >= 48 and c <= 57 end
local function isLetter(c) return c and c >= 97 and c <= 122 end

local function tokenize(source)
  local tokens, n, at = {}, 0, 1
  while at <= #source do
    local c, start = byte(source, at), at
    at = at + 1
    if c ~= 32 and c ~= 10 then
      n = n + 1
      if isDigit(c) then
        while isDigit(byte(source, at)) do at = at + 1 end
        tokens[n] = { kind = "number", value = tonumber(sub(source, start, at - 1)) }
      elseif isLetter(c) then
        while isLetter(byte(source, at)) do at = at + 1 end
        local word = sub(source, start, at - 1)
        tokens[n] = word == "let" and LET or { kind = "name", value = word }
      else
        tokens[n] = SYMBOLS[c] or error("unexpected character")
      end
    end
  end
  tokens[n + 1] = END
  return tokens
end

local Parser = {}
Parser.__index = Parser
function Parser.new(tokens) return setmetatable({ tokens = tokens, at = 1 }, Parser) end
function Parser:next()
  self.at = self.at + 1
  return self.tokens[self.at - 1]
end
function Parser:accept(kind)
  if self.tokens[self.at].kind ~= kind then return false end
  self.at = self.at + 1
  return true
end
function Parser:require(kind)
  if not self:accept(kind) then error("unexpected token at " .. self.at) end
end
function Parser:sum()
  local left = self:product()
  while true do
    if self:accept("+") then
      left = { "add", left, (self:product()) }
    elseif self:accept("-") then
      left = { "add", left, { "negate", (self:product()) } }
    else
      return left
    end
  end
end
function Parser:product()
  local left = self:atom()
  while self:accept("*") do left = { "multiply", left, (self:atom()) } end
  return left
end
function Parser:atom()
  local token = self:next()
  local kind = token.kind
  if kind == "number" then return { "literal", token.value } end
  if kind == "name" then return { "variable", token.value } end
  if kind == "-" then return { "negate", (self:atom()) } end
  if kind ~= "(" then error("expected a value at " .. self.at) end
  local inner = self:sum()
  self:require(")")
  return inner
end

local function evaluate(expr, variables)
  local kind = expr[1]
  if kind == "literal" then return expr[2] end
  if kind == "variable" then return variables[expr[2]] or 1 end
  if kind == "negate" then return (MODULUS - evaluate(expr[2], variables)) % MODULUS end
  if kind == "add" then return (evaluate(expr[2], variables) + evaluate(expr[3], variables)) % MODULUS end
  return evaluate(expr[2], variables) * evaluate(expr[3], variables) % MODULUS
end

local function run(tokens, variables)
  local parser, total = Parser.new(tokens), 0
  while parser:accept("let") do
    local target = parser:next()
    if target.kind ~= "name" then error("expected a name at " .. parser.at) end
    parser:require("=")
    local value = evaluate(parser:sum(), variables)
    parser:require(";")
    variables[target.value] = value
    total = total + value
  end
  parser:require("end")
  return total
end

local function makeExpression(random, depth)
  local choice = random:below(depth == 0 and 2 or 8)
  if choice == 0 then return tostring(random:below(1000)) end
  if choice == 1 then return NAMES[random:below(8) + 1] end
  local left = makeExpression(random, depth - 1)
  if choice == 2 then return "-(" .. left .. ")" end
  local right = makeExpression(random, depth - 1)
  if choice == 3 then return "(" .. left .. " - " .. right .. ")" end
  return left .. (choice < 6 and " + " or " * ") .. right
end

local random, lines = Random.new(42), {}
for i = 1, 400 do
  local name = NAMES[random:below(8) + 1]
  lines[i] = "let " .. name .. " = " .. makeExpression(random, 4) .. ";"
end
local source, variables = table.concat(lines, "\n"), {}
local count, checksum = 0, 0
for _ = 1, tonumber(arg[1]) do
  local tokens = tokenize(source)
  count = count + #tokens
  checksum = (checksum * 31 + run(tokens, variables)) % 1000003
end
print(string.format("tokens %d\nchecksum %d", count, checksum))
