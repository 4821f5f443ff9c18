// Shows the section that the address names.
import "./enrol.js";
import "./identify.js";
import "./timeline.js";
import { stopMicrophone } from "./microphone.js";
import { showSpeakers } from "./speakers.js";
import { $, tell } from "./ui.js";

function showSection() {
  const links = [...document.querySelectorAll("nav a")];
  const current = links.find((link) => link.hash === location.hash) ?? links[0];
  for (const link of links) {
    link.ariaCurrent = link === current ? "page" : null;
    $(link.hash.slice(1)).hidden = link !== current;
  }
  stopMicrophone();
  tell("");
  showSpeakers();
}

addEventListener("hashchange", showSection);
showSection();
