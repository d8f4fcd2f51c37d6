# What people commonly do about the faults in the catalogue of causes. An entry has the same keys as one under `actions`
# in the project file. Chances and minutes are rough assumptions, and nothing here has a price.
send the parts to manual inspection:
  description: Have people check what these devices judge, and hold what they have passed since the start.
  contains: [ai, silence]
  components: [inspection]
  reversible: true
move the work to healthy devices:
  description: Take load off these devices, or slow their line until they keep up.
  contains: [system]
  components: [line]
  reversible: true
hold the output for a check:
  description: Keep what these devices have handled since the start apart, until a sample of it has been checked.
  contains: [application]
  components: [line]
  reversible: true

roll back the model:
  description: Return to the model that ran before the change.
  causes: [bad model rollout]
  chance: 0.85
  repair_minutes: 15
  downtime_minutes: 0
  components: [model]
  reversible: true
  wordings: [rollback model, revert model, restore previous model, roll back to previous model]
switch to another model:
  description: Run another of the stored models.
  repair_minutes: 15
  downtime_minutes: 0
  components: [model]
  reversible: true
  wordings: [switch model]
move the threshold:
  description: Change the probability from which the model answers one class.
  repair_minutes: 15
  downtime_minutes: 0
  components: [model]
  reversible: true
  wordings: [adjust threshold, change threshold, set threshold, tune threshold]
correct the inputs:
  description: Shift and scale the inputs back to their earlier levels, in front of the model. The cause itself stays.
  repair_minutes: 15
  downtime_minutes: 0
  components: [model]
  reversible: true
retrain the model:
  description: Train a model on labelled samples of the present data.
  causes: [data drift, new material]
  repair_minutes: 120
  downtime_minutes: 0
  components: [model]
  reversible: true
  wordings: [retrain]

roll back the software:
  description: Return to the system software that ran before the change.
  causes: [software update]
  chance: 0.8
  repair_minutes: 45
  downtime_minutes: 15
  components: [system software]
  reversible: true
return to the earlier material:
  description: Set the new lot aside, and run one that is known to be good.
  causes: [new material]
  repair_minutes: 60
  downtime_minutes: 20
  components: [material]
  reversible: true
repair the lighting:
  description: Clean or replace the lamps, and check their supply.
  causes: [dim lighting]
  chance: 0.8
  repair_minutes: 45
  downtime_minutes: 20
  components: [lighting]
  wordings: [replace lamp, replace light]
shade the station:
  description: Keep the sun or the other lamp out of the camera's view.
  causes: [stray light]
  chance: 0.7
  repair_minutes: 30
  downtime_minutes: 5
  components: [lighting]
  reversible: true
clean the lens:
  description: Wipe the lens and its cover, and set the focus.
  causes: [dirty lens]
  chance: 0.8
  repair_minutes: 15
  downtime_minutes: 10
  components: [lens]
  wordings: [wipe lens]
replace the sensor:
  description: Reseat its cable first, and swap the sensor if that does not help.
  causes: [sensor fault]
  chance: 0.8
  repair_minutes: 60
  downtime_minutes: 30
  components: [sensor]
clean the cooling:
  description: Clean or replace the fan and the filter.
  causes: [overheating]
  chance: 0.7
  repair_minutes: 30
  downtime_minutes: 15
  components: [cooling]
  wordings: [clean fan, clean filter]
restart the application:
  description: This frees the memory. A leak comes back until the application is patched.
  causes: [memory leak]
  repair_minutes: 10
  downtime_minutes: 2
  components: [application]
  reversible: true
stop the competing process:
  description: End it, or lower its priority.
  causes: [processor overload]
  chance: 0.7
  repair_minutes: 20
  downtime_minutes: 0
  components: [processor]
  reversible: true
repair the network link:
  description: Reseat or replace the cable, try another switch port, and limit other traffic on the link.
  causes: [network trouble]
  repair_minutes: 60
  downtime_minutes: 10
  components: [network]
restore the power supply:
  description: Reset the breaker, and replace the supply if the voltage stays low.
  causes: [power fault]
  chance: 0.7
  repair_minutes: 45
  downtime_minutes: 20
  components: [power supply]
  wordings: [reset breaker]
reschedule the activity:
  description: Move it to hours in which the devices are idle, or shield them from it.
  causes: [scheduled activity]
  repair_minutes: 60
  downtime_minutes: 0
  components: [schedule]
  reversible: true
restart the device:
  description: It is cheap and changes nothing for good. Try it on one device first.
  causes: [unknown]
  chance: 0.15
  repair_minutes: 10
  downtime_minutes: 5
  components: [device]
  reversible: true
  wordings: [restart, reboot, reboot device, power cycle]
