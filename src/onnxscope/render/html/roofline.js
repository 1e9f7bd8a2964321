// Each kernel's achieved rate against its arithmetic intensity, under the machine's limits.

// The limits for as many threads as the engine used, and for the fastest type that a kernel multiplies in.
function roofsOf({ machine, engine }, kernels) {
  if (!machine?.peaks?.length) return null;
  const threads = engine?.threads ?? machine.threads;
  const shared = (one, all) => Math.max(one ?? 0, Math.min(one * threads || Infinity, all || Infinity));
  const types = new Set(kernels.filter(({ macs }) => macs > 0).map(({ dtype }) => dtype?.replace(/^u?int(2|4|8|16)$/, "int8")));
  const rated = machine.peaks.map(({ dtype, gflops_one_thread, gflops }) => ({ dtype, gflops: shared(gflops_one_thread, gflops) }));
  const used = rated.filter(({ dtype }) => types.has(dtype)).sort((a, b) => b.gflops - a.gflops);
  const [{ dtype, gflops }, ...lower] = used.length > 0 ? used : rated;
  const slopes = (machine.bandwidths ?? [])
    .map(({ level, gbps_one_thread, gbps }) => ({ level, gbps: shared(gbps_one_thread, gbps) }))
    .filter(({ gbps }) => Number.isFinite(gbps));
  return Number.isFinite(gflops) ? { dtype, gflops, slopes, lower: used.length > 0 ? lower : [] } : null;
}

function logAxis(low, high, from, to) {
  const [first, last] = [Math.log10(low) - 0.25, Math.log10(high) + 0.3];
  const at = (value) => from + ((to - from) * (Math.log10(value) - first)) / (last - first);
  const powers = Array.from({ length: Math.floor(last) - Math.ceil(first) + 1 }, (_, n) => 10 ** (Math.ceil(first) + n));
  return { at, powers, low: 10 ** first };
}

function paintRoofs(pen, roofs, x, y, right) {
  const top = y.at(roofs.gflops);
  for (const { level, gbps } of roofs.slopes) {
    const start = Math.max(x.low, y.low / gbps);
    const [foot, knee] = [[x.at(start), y.at(start * gbps)], [x.at(roofs.gflops / gbps), top]];
    const slowest = gbps === least(roofs.slopes, (slope) => slope.gbps);
    line(pen, [foot, knee, [right, top]], slowest ? theme.text : theme.muted, slowest ? 1.5 : 0.6);
    if (!slowest && gbps !== most(roofs.slopes, (slope) => slope.gbps)) continue;
    pen.save();
    pen.translate(...knee);
    pen.rotate(Math.atan2(top - foot[1], knee[0] - foot[0]));
    write(pen, `${level} ${digits(gbps)} GB/s`, -12, slowest ? 9 : -8, theme.muted, "right");
    pen.restore();
  }
  if (roofs.slopes.length === 0) line(pen, [[x.at(x.low), top], [right, top]], theme.text, 1.5);
  write(pen, `${roofs.dtype} peak ${digits(roofs.gflops)} GFLOP/s`, right - 2, top - 17, theme.muted, "right");
  for (const { dtype, gflops } of roofs.lower) {
    const knee = Math.max(x.low, gflops / (most(roofs.slopes, (slope) => slope.gbps) || Infinity));
    line(pen, [[x.at(knee), y.at(gflops)], [right, y.at(gflops)]], theme.muted, 1);
    write(pen, `${dtype} peak ${digits(gflops)}`, right - 2, y.at(gflops) + 8, theme.muted, "right");
  }
}

function paintRoofline(pen, width, height, { items, kernels, roofs }) {
  const [left, bottom] = [40, height - 34];
  const knees = (roofs?.slopes ?? []).map(({ gbps }) => ({ intensity: roofs.gflops / gbps, gflops: roofs.gflops }));
  const points = [...kernels, ...knees, { gflops: roofs?.gflops }];
  const range = (key) => [least(points, (point) => point[key]), most(points, (point) => point[key])];
  const [x, y] = [logAxis(...range("intensity"), left, width), logAxis(...range("gflops"), bottom, 14)];
  for (const power of x.powers) {
    line(pen, [[x.at(power), 0], [x.at(power), bottom]]);
    write(pen, spell.count(power), x.at(power), bottom + 10, theme.muted, "center");
  }
  for (const power of y.powers) {
    line(pen, [[left, y.at(power)], [width, y.at(power)]]);
    write(pen, spell.count(power), left - 6, y.at(power), theme.muted, "right");
  }
  write(pen, "FLOPs per byte", (left + width) / 2, height - 7, theme.muted, "center");
  if (roofs) paintRoofs(pen, roofs, x, y, width);

  pen.globalAlpha = 0.75;
  return kernels.map((item) => {
    const radius = 2.5 + 8 * Math.sqrt(item.median_us / kernels[0].median_us || 0);
    const [centreX, centreY] = [x.at(item.intensity), y.at(item.gflops)];
    Object.assign(pen, { fillStyle: items.colour(item) }).beginPath();
    pen.arc(centreX, centreY, radius, 0, 2 * Math.PI);
    pen.fill();
    const note = () =>
      joined([`${digits(item.gflops)} GFLOP/s`, known(item.roof_fraction) && `${spell.percent(item.roof_fraction)} of its roof`]);
    return { item, note, x: centreX - radius, y: centreY - radius, width: 2 * radius, height: 2 * radius, round: true };
  });
}

function rooflineCard(report, items) {
  // The rate of a kernel that is both too short to time and of no weight would only stretch the axes.
  const matters = (item) => !item.too_short || item.share >= 0.005;
  const kernels = items.ranked.filter((item) => item.gflops > 0 && item.intensity > 0 && matters(item));
  if (kernels.length === 0) return null;
  const roofs = roofsOf(report, kernels);
  const paint = (pen, width, height) => paintRoofline(pen, width, height, { items, kernels, roofs });
  const caption = roofs ? "GFLOP/s; larger dots take longer" : "GFLOP/s; --machine adds the roofs";
  return card({ title: "Roofline", caption, half: true }, new Chart(items, { label: "Roofline", height: 300, paint }).element);
}
