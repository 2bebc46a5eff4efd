local wrap, yield = coroutine.wrap, coroutine.yield

local function readings(count)
  return wrap(function()
    local state = 12345
    for _ = 1, count do
      state = state * 16807 % 2147483647
      yield(state % 1000)
    end
  end)
end

local function within(values, low, high)
  return wrap(function()
    for value in values do
      if value >= low and value < high then yield(value) end
    end
  end)
end

local function smoothed(values)
  return wrap(function()
    local previous = 0
    for value in values do
      yield(math.floor((previous + value) / 2))
      previous = value
    end
  end)
end

local function peaks(values)
  return wrap(function()
    local before, middle = 0, 0
    for value in values do
      if middle > before and middle > value then yield(middle) end
      before, middle = middle, value
    end
  end)
end

local count, total = 0, 0
for peak in peaks(smoothed(within(readings(tonumber(arg[1])), 50, 950))) do
  count = count + 1
  total = total + peak
end
print(("peaks %d total %d"):format(count, total))
