// The answer across two inputs as a map, or along one as curves. Other inputs stay as they are set.

const PLOT_MARGIN = { left: 52, right: 10, top: 8, bottom: 24 };
const PLOT_WORK = 1.5e7; // Multiplications for one map, which keeps a large network's page lively.

function makePlot(section, numeric) {
    const canvas = element("canvas", { role: "img" });
    const pen = canvas.getContext("2d");
    const isMap = numeric.length > 1;
    const byEffect = numeric.map((index) => [effect(index), index]).sort((a, b) => b[0] - a[0]);
    const makeSelect = (title, indices, list, start) => {
        const options = indices.map((index) => new Option(list[index].name, index, false, index === start));
        const select = element("select", { id: title, onchange: draw }, ...options);
        if (indices.length > 1) axes.append(element("label", { htmlFor: title }, title), select);
        return select;
    };
    const axes = element("div", { className: "axes" });
    const shown = makeSelect("Shows", [...targets.keys()], targets, 0);
    const across = makeSelect("Across", numeric, columns, byEffect[0][1]);
    const up = isMap ? makeSelect("Up", numeric, columns, byEffect[1][1]) : null;
    const note = element("p", { className: "note" });
    section.append(axes, canvas, note);
    let box, xAxis, yAxis, backdrop, backdropFor;

    function effect(index) {
        const [low, high] = ["low", "high"].map((end) => answerWith([index, columns[index][end]]));
        const change = ({ first, classes, ...scale }) =>
            (classes.length ? classes : [0]).map((_, i) => Math.abs(high[first + i] - low[first + i]) / (scale.high - scale.low));
        return targets.flatMap(change).reduce((sum, term) => sum + term) || 0;
    }

    const along = (axis, share) => axis.low + share * (axis.high - axis.low);
    const shareOf = (axis, value) => (value - axis.low) / (axis.high - axis.low);
    const xOf = (value) => box.left + box.width * shareOf(xAxis, value);
    const yOf = (value) => box.top + box.height * (1 - shareOf(yAxis, value));

    function draw() {
        const target = targets[shown.value];
        const [width, height] = [canvas.clientWidth, canvas.clientHeight];
        const { left, right, top, bottom } = PLOT_MARGIN;
        [xAxis, yAxis] = [columns[across.value], isMap ? columns[up.value] : target];
        const indent = yAxis.type === "date" ? 74 : left;
        box = { left: indent, top, width: width - indent - right, height: height - top - bottom };
        [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
        canvas.setAttribute("aria-label", `${target.name} by ${xAxis.name}${isMap ? ` and ${yAxis.name}` : ""}`);
        const legend = !isMap ? `${target.name} by ${xAxis.name}. ` : target.classes.length ? "" :
            `From ${formatNumber(target.low)} in orange to ${formatNumber(target.high)} in blue. `;
        note.textContent = `${legend}Click or drag to move the ring.${columns.length > 1 + isMap ? " The other inputs stay as they are set." : ""}`;
        pen.scale(devicePixelRatio, devicePixelRatio);
        drawTicks();
        pen.beginPath();
        pen.roundRect(box.left, box.top, box.width, box.height, 6);
        stroke(colour("border"), 2);
        pen.clip();
        (isMap ? drawMap : drawCurves)(target);
        drawRows(target);
        const output = answerWith();
        const level = output[target.first + (target.classes.length ? predictedClass(target, output) : 0)];
        pen.beginPath();
        pen.arc(xOf(values[across.value]), yOf(isMap ? values[up.value] : level), 7, 0, 2 * Math.PI);
        stroke(colour("surface"), 6);
        stroke(colour("text"), 2.5);
    }

    function stroke(style, width) {
        Object.assign(pen, { strokeStyle: style, lineWidth: width }).stroke();
    }

    function drawTicks() {
        Object.assign(pen, { fillStyle: colour("muted"), font: "11px system-ui, sans-serif", textBaseline: "middle" });
        for (const [axis, isUp] of [[xAxis, false], [yAxis, true]]) {
            const rough = (axis.high - axis.low) / (axis.type === "date" && !isUp ? 2.5 : 5);
            const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
            for (let n = Math.ceil(axis.low / step); n * step <= axis.high; n++) {
                const text = axis.type === "date" ? isoDate(n * step) : tick(n * step, step);
                const half = pen.measureText(text).width / 2;
                if (isUp) pen.fillText(text, box.left - 6 - 2 * half, yOf(n * step));
                else pen.fillText(text, Math.min(xOf(n * step), canvas.clientWidth - half) - half, box.top + box.height + 14);
            }
        }
    }

    function tick(value, step) {
        const notation = step >= 1e4 ? "compact" : step < 1e-4 ? "scientific" : "standard";
        const style = { notation, maximumSignificantDigits: 12, useGrouping: false };
        return (value + 0).toLocaleString("en", style).replace("-", "−");
    }

    function drawMap(target) {
        const held = values.filter((_, index) => index !== +across.value && index !== +up.value);
        const key = String([shown.value, across.value, up.value, colour("surface"), held]);
        if (key !== backdropFor) [backdrop, backdropFor] = [makeMap(target), key];
        pen.drawImage(backdrop, box.left, box.top, box.width, box.height);
    }

    function makeMap(target) {
        const size = Math.round(Math.min(160, Math.max(20, Math.sqrt(PLOT_WORK / (facts.edges + 300)))));
        const image = new ImageData(size, size), paper = rgb(colour("surface")), count = target.classes.length;
        const palette = count ? target.classes.map((_, n) => rgb(classColour(n))) : ramp();
        for (let pixel = 0; pixel < size * size; pixel++) {
            const x = along(xAxis, ((pixel % size) + 0.5) / size);
            const y = along(yAxis, 1 - (Math.floor(pixel / size) + 0.5) / size);
            const output = answerWith([across.value, x], [up.value, y]), best = count ? predictedClass(target, output) : 0;
            const level = output[target.first + best];
            const ink = count ? mix(paper, palette[best], 0.1 + 0.42 * level ** 2) : blend(palette, shareOf(target, level));
            image.data.set([...ink, 255], 4 * pixel);
        }
        const map = element("canvas", { width: size, height: size });
        map.getContext("2d").putImageData(image, 0, 0);
        return map;
    }

    function drawCurves(target) {
        const xs = Array.from({ length: 200 }, (_, n) => along(xAxis, n / 199));
        const outputs = xs.map((x) => answerWith([across.value, x]));
        for (let line = 0; line < (target.classes.length || 1); line++) {
            pen.beginPath();
            xs.forEach((x, n) => pen.lineTo(xOf(x), yOf(outputs[n][target.first + line])));
            stroke(target.classes.length ? classColour(line) : colour("accent"), 2.5);
        }
    }

    function drawRows(target) {
        const palette = ramp(), rim = colour("surface"), fills = target.classes.map((_, n) => classColour(n));
        for (const row of facts.rows) {
            const truth = row[columns.length + +shown.value], isClass = fills.length > 0;
            const [x, y] = [row[across.value], isMap ? row[up.value] : isClass ? 0.5 : truth];
            if ([x, y, truth].includes(null) || (isClass && truth < 0)) continue;
            const shade = isMap ? `rgb(${blend(palette, shareOf(target, truth))})` : colour("faint");
            pen.fillStyle = isClass ? fills[truth] : shade;
            pen.beginPath();
            pen.arc(xOf(x), yOf(y), 3.2, 0, 2 * Math.PI);
            pen.fill();
            stroke(isClass ? rim : colour("muted"), 0.7);
        }
    }

    canvas.onpointerdown = canvas.onpointermove = (event) => {
        if (!event.buttons) return;
        const moveTo = (index, share) => {
            const { step } = columns[index], value = along(columns[index], Math.min(1, Math.max(0, share)));
            values[index] = +(Math.round(value / step) * step).toPrecision(15);
        };
        moveTo(across.value, (event.offsetX - box.left) / box.width);
        if (isMap) moveTo(up.value, 1 - (event.offsetY - box.top) / box.height);
        update();
    };
    new ResizeObserver(draw).observe(canvas);
    return draw;
}

function ramp() {
    return Array.from({ length: colour("ramp-count") }, (_, n) => rgb(colour(`ramp-${n}`)));
}

function rgb(hex) {
    return [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
}

function mix(from, to, share) {
    return from.map((part, n) => part + share * (to[n] - part));
}

function blend(palette, share) {
    const at = Math.min(0.9999, Math.max(0, share || 0)) * (palette.length - 1);
    return mix(palette[Math.floor(at)], palette[Math.floor(at) + 1], at % 1);
}
