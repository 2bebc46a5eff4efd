local wrap, yield = coroutine.wrap, coroutine.yield

local function patrol(id)
  return wrap(function()
    local position = id % 100
    while true do
      for _ = 1, 3 + id % 5 do
        position = position + 2
        yield(position)
      end
      for _ = 1, id % 3 do yield(0) end
      while position > id % 100 do
        position = position - 3
        yield(position)
      end
    end
  end)
end

local agents = {}
for id = 0, 9999 do agents[#agents + 1] = patrol(id) end
local total = 0
for _ = 1, tonumber(arg[1]) do
  for _, agent in ipairs(agents) do total = total + agent() end
end
print(("total %d"):format(total))
