-- Posts one review again and again. Each @N@ in it becomes a counter, which wraps after CYCLE.
local parts, counter, cycle, fixed = {}, 0, tonumber(os.getenv("CYCLE")), nil
local first = tonumber(os.getenv("FIRST"))

function init()
  wrk.method = "POST"
  wrk.headers["Content-Type"] = "application/json"
  local review = io.open(os.getenv("REVIEW")):read("*a")
  for part in (review .. "@N@"):gmatch("(.-)@N@") do parts[#parts + 1] = part end
  if #parts == 1 then fixed = wrk.format(nil, nil, nil, review) end
end

function request()
  counter = (counter + 1) % cycle
  return fixed or wrk.format(nil, nil, nil, table.concat(parts, tostring(first + counter)))
end

function done(summary, latency)
  local e = summary.errors
  print(summary.requests, latency:percentile(99), e.connect + e.read + e.write + e.status + e.timeout)
end
