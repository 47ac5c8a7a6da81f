family: servicebus
command: node worker.js
body: {orderId: "${id}", lines: [{price: 20, quantity: 2}]}
headers: {content-type: application/json}
