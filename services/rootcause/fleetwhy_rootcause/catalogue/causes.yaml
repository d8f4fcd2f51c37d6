# The common faults of ML at the edge. An entry has the same keys as one under `causes` in the project file.
dim lighting:
  description: Less light reaches the scene, so the images are darker than those that the model knows.
  signs: {light: down}
  effects: &vision [quality, errors, confidence, predictions, drift, out_of_range, contrast, sharpness]
  extent: group
  components: [lighting, camera, model]
  check: Measure the light at the part, and look at the lamps and their supply.
stray light:
  description: Sun, glare or another lamp makes the images brighter than those that the model knows.
  signs: {light: up}
  effects: *vision
  components: [lighting, camera, model]
  check: Shade the station and see whether the images return to normal.
dirty lens:
  description: Dirt, mist or lost focus blurs the images, while the light stays much the same.
  signs: {sharpness: down, contrast: down}
  effects: *vision
  extent: device
  components: [lens, camera, model]
  check: Look at a live image from one device, then wipe and refocus its lens.
sensor fault:
  description: A sensor or its cable delivers no values, or impossible ones.
  signs: {missing: up, out_of_range: up}
  effects: &data [quality, errors, confidence, predictions, drift]
  extent: device
  components: [sensor, model]
  check: Read the raw values on one device, and swap its sensor or cable.
new material:
  description: The parts or the material differ from those that the model was trained on.
  signs: {drift: up}
  effects: *data
  shapes: [step]
  extent: group
  changes: [material, lot, batch, supplier, product, recipe]
  components: [material, model]
  check: Run parts from an earlier lot through one device.
  weight: 0.3
data drift:
  description: The inputs are moving away from the training data, through wear, season or a changing process.
  signs: {drift: up}
  effects: *data
  shapes: [ramp]
  components: [process, model]
  check: Run a reference part through one device. If it is judged as before, the process has drifted, not the sensor.
  weight: 0.3
bad model rollout:
  description: A new model, or a new setting of it, does worse than the one before.
  changes: [model, weights, threshold]
  components: [model]
software update:
  description: New system software slows or breaks the device.
  changes: [os, firmware, driver, kernel, runtime, software]
  components: [system software]
overheating:
  description: The device runs hot, and slows itself down.
  signs: {temperature: up, clock: down}
  effects: &speed [latency, throughput, load]
  components: [cooling, processor]
  check: Look at the fan and the filter, and at the processor's throttling counters.
memory leak:
  description: A process takes ever more memory, until the device swaps or kills it.
  signs: {memory: up}
  effects: *speed
  shapes: [ramp]
  components: [memory, application]
  check: Restart the application on one device. After a leak, memory drops and starts to climb again.
processor overload:
  description: Another process competes with the model for the processor.
  signs: {load: up}
  effects: [latency, throughput, temperature]
  components: [processor]
  check: List the busiest processes on one device.
  weight: 0.3
network trouble:
  description: A link is congested, lossy or down.
  signs: {network: up, signal: down}
  effects: [latency, throughput, missing]
  shapes: [step, silence]
  extent: group
  components: [network]
  check: See whether one device still runs on site, and look at its switch port.
power fault:
  description: The supply sags or is off.
  signs: {voltage: down}
  effects: [latency, throughput, clock, light]
  shapes: [step, silence]
  components: [power supply]
  check: See whether one device has power, and read its uptime.
scheduled activity:
  description: Something on the plant's timetable disturbs the devices, such as a shift change, cleaning or a backup.
  shapes: [pattern]
  components: [schedule]
  check: Compare its hours with shift plans and scheduled jobs, and watch one device when it is next due.
