// The rules of time zones, which JavaScript has already, so that the module need not carry them.

const formats = new Map<string, Intl.DateTimeFormat>();

/** The seconds by which a zone's clocks are ahead of UTC at some time, or NaN if there is no such zone. */
export function zoneOffset(zone: string, unixSeconds: number): number {
  // `Intl` also takes an offset for a name, which the other engines do not.
  if (!/^[a-z]/i.test(zone)) return NaN;
  const key = zone === "local" ? "" : zone.toLowerCase();
  let format = formats.get(key);
  try {
    format ??= new Intl.DateTimeFormat("en-US", { timeZone: key || undefined, timeZoneName: "longOffset" });
  } catch {
    return NaN;
  }
  formats.set(key, format);
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT([+-])(\d+):(\d+)(?::(\d+))?/.exec(format.format(unixSeconds * 1000)) ?? [];
  return (sign === "-" ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
