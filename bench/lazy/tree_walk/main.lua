local function inserted(node, key)
  if node == nil then return { key = key } end
  if key < node.key then node.left = inserted(node.left, key) else node.right = inserted(node.right, key) end
  return node
end

-- A coroutine has a stack, so one serves the whole recursion.
local function visit(node)
  if node.left then visit(node.left) end
  coroutine.yield(node.key)
  if node.right then visit(node.right) end
end

local function in_order(node)
  return coroutine.wrap(function() visit(node) end)
end

local root, state = nil, 12345
for _ = 1, 10000 do
  state = state * 16807 % 2147483647
  root = inserted(root, state % 1000000)
end
local checksum = 0
for _ = 1, tonumber(arg[1]) do
  for key in in_order(root) do checksum = (checksum * 31 + key) % 1000000007 end
end
print(("checksum %d"):format(checksum))
