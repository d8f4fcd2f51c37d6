# The fleet, its tickets and its prices are simulated. The images and the inferences are real.
name: demo (simulated fleet)
task:
  intended_use: Simulated cameras read the handwritten digit on each part with a real ONNX model
timezone: Europe/Berlin
window: 1h
currency: EUR
downtime_cost_per_hour: 300
metrics:
  # 100 parts an hour, and 5 EUR for each that is misread.
  accuracy: {domain: ai, better: higher, objective: 0.88, priority: 1, samples: labelled, cost_per_hour: 500}
  brightness: {domain: application}
  sharpness: {domain: application}
