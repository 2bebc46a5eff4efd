-- What the rows of table.txt use, and their timer. `run` adds a function for each row.

local function numbers(n, k)
  local all = {}
  for at = 0, n - 1 do all[at + 1] = (at * at * 7919 + k * 31) % 100003 end
  return all
end

local function names(n, k)
  local all = numbers(n, k)
  for at = 1, n do all[at] = "name" .. all[at] end
  return all
end

local function map(keys)
  local all = {}
  for at = 1, #keys do all[keys[at]] = 1 end
  return all
end

local function written(name, text)
  local file = io.open(name, "w")
  file:write(text)
  file:close()
  return name
end

-- `row(n, passes)` gives the milliseconds that it took.
local function measure(number, row, n, rounds)
  local passes, best = 4, math.huge
  for _ = 1, rounds do
    local took = row(n, passes)
    while took < 0.5 do
      passes = passes * 2
      took = row(n, passes)
    end
    best = math.min(best, took / passes)
  end
  print(("\n@ %d %d %f"):format(number, n, best * 1e6))
end
