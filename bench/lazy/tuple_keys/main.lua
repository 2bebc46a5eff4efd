-- The game of life on an endless board. A pair is no key here, so it is written as a string.
local function step(alive)
  local neighbours = {}
  for key in pairs(alive) do
    local x, y = key:match("(-?%d+),(-?%d+)")
    x, y = tonumber(x), tonumber(y)
    for dx = -1, 1 do
      for dy = -1, 1 do
        if dx ~= 0 or dy ~= 0 then
          local cell = (x + dx) .. "," .. (y + dy)
          neighbours[cell] = (neighbours[cell] or 0) + 1
        end
      end
    end
  end
  local born = {}
  for cell, count in pairs(neighbours) do
    if count == 3 or (count == 2 and alive[cell]) then born[cell] = true end
  end
  return born
end

local alive = {}
for _, cell in ipairs({ "1,0", "3,1", "0,2", "1,2", "4,2", "5,2", "6,2" }) do alive[cell] = true end
for _ = 1, tonumber(arg[1]) do alive = step(alive) end
local count = 0
for _ in pairs(alive) do count = count + 1 end
print(("alive %d"):format(count))
